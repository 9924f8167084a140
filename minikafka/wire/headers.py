"""What surrounds a message on a connection: a 4-byte size, then a header, then the body.

A request's header names the API and version, so that the body can be read. A response's header
holds only the request's correlation id: the client must remember what it asked. In flexible
versions both end with tagged fields.

Mirrors Kafka's `RequestHeader` and `ResponseHeader`.
"""

from struct import Struct
from typing import Any, cast

from minikafka.wire import codec
from minikafka.wire.api_keys import API_SPECS, ApiKeys
from minikafka.wire.codec import Chunk, Message, RequestMessage, Response

_INT32 = Struct(">i")
_REQUEST_START = Struct(">hhi")  # API key, version, correlation id
# By flexibility: room for the size, the correlation id, and perhaps an empty tag section.
_RESPONSE_START = (Struct(">4xi"), Struct(">4xix"))
_API_VERSIONS = ApiKeys.API_VERSIONS.value


class RequestHeader:
    """`size` is the header's own length in bytes, and so the position of the body."""

    __slots__ = ("api_key", "api_version", "client_id", "correlation_id", "size")

    def __init__(
        self, api_key: int, api_version: int, correlation_id: int, client_id: str, size: int
    ) -> None:
        self.api_key = api_key
        self.api_version = api_version
        self.correlation_id = correlation_id
        self.client_id = client_id
        self.size = size


def read_request_header(frame: memoryview) -> RequestHeader:
    """Read the header of a frame that has lost its size prefix.

    For an unknown API or version, reading stops after the client id. What follows is anyone's
    guess, and a too-new ApiVersions request must still get its answer (KIP-511).
    """
    try:
        api_key, version, correlation_id = _REQUEST_START.unpack_from(frame)
        # The client id keeps its old encoding in flexible versions, so any broker can read it.
        client_id, at = codec.read_string(frame, _REQUEST_START.size, False)
        spec = API_SPECS.get(api_key)
        if spec is not None and spec.first_flexible_version <= version <= spec.max_version:
            at = codec.skip_tags(frame, at) if frame[at] else at + 1
    except codec.READ_ERRORS as error:
        raise codec.malformed("request header", error) from None
    return RequestHeader(api_key, version, correlation_id, client_id or "", at)


def frame_response(message: Message, version: int, correlation_id: int) -> list[Chunk]:
    """A response ready to send: one chunk, unless it carries records."""
    header = _RESPONSE_START[_has_flexible_header(type(message), version)].pack(correlation_id)
    return _fill_in_size(message.encode(version, header))


def frame_request(
    message: RequestMessage[Any], version: int, correlation_id: int, client_id: str
) -> list[Chunk]:
    header = bytearray(_INT32.size)
    header += _REQUEST_START.pack(message.API_KEY, version, correlation_id)
    codec.write_string(header, client_id, False)
    if version >= message.FIRST_FLEXIBLE_VERSION:
        header.append(0)
    return _fill_in_size(message.encode(version, bytes(header)))


def read_response(
    frame: memoryview, response_type: type[Response], version: int
) -> tuple[int, Response]:
    """The correlation id and the body of a frame that has lost its size prefix."""
    at = _INT32.size
    try:
        (correlation_id,) = _INT32.unpack_from(frame)
        if _has_flexible_header(response_type, version):
            at = codec.skip_tags(frame, at) if frame[at] else at + 1
    except codec.READ_ERRORS as error:
        raise codec.malformed("response header", error) from None
    return correlation_id, response_type.decode(frame, version, at)


def _has_flexible_header(response_type: type[Message], version: int) -> bool:
    # A client reads the ApiVersions response before it knows which versions the broker has.
    flexible = version >= response_type.FIRST_FLEXIBLE_VERSION
    return flexible and response_type.API_KEY != _API_VERSIONS


def _fill_in_size(chunks: list[Chunk]) -> list[Chunk]:
    first = cast(bytearray, chunks[0])
    size = len(first) if len(chunks) == 1 else sum(map(len, chunks))
    _INT32.pack_into(first, 0, size - _INT32.size)
    return chunks
