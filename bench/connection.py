"""A blocking connection to one broker, which copies no record bytes of its own."""

import socket
from typing import Any, cast

from bench.servers import PATIENCE_SECONDS, BenchError
from minikafka.wire.api_keys import ApiKeys
from minikafka.wire.codec import RequestMessage, Response
from minikafka.wire.errors import Errors
from minikafka.wire.headers import frame_request, read_response

VERSIONS: dict[int, int] = {  # the newest in which a topic goes by its name
    ApiKeys.PRODUCE: 12,
    ApiKeys.FETCH: 12,
    ApiKeys.CREATE_TOPICS: 7,
    ApiKeys.DELETE_TOPICS: 5,
    ApiKeys.INIT_PRODUCER_ID: 5,
}
MAX_RESPONSE_BYTES = 2 * 2**20


class Connection:
    def __init__(self, address: tuple[str, int], buffer_bytes: int = MAX_RESPONSE_BYTES) -> None:
        self.socket = socket.create_connection(address, timeout=PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.reader = self.socket.makefile("rb")
        self.buffer = memoryview(bytearray(buffer_bytes))

    def call(self, request: RequestMessage[Response]) -> Response:
        self.send(request)
        return self.receive(request.RESPONSE)

    def send(self, request: RequestMessage[Any]) -> None:
        # Responses come in order, so one correlation id serves for all.
        chunks = cast(list[bytes], frame_request(request, VERSIONS[request.API_KEY], 0, "bench"))
        sent = self.socket.sendmsg(chunks)
        for chunk in chunks:  # what a full socket did not take
            if sent < len(chunk):
                self.socket.sendall(memoryview(chunk)[max(sent, 0) :])
            sent -= len(chunk)

    def receive(self, response_type: type[Response]) -> Response:
        """The next response. Its records are valid until the one after is received."""
        size = int.from_bytes(self.reader.read(4))
        frame = self.buffer[:size]
        if not size or self.reader.readinto(frame) < size:
            raise BenchError(f"the broker sent no whole {response_type.__name__}")
        return read_response(frame, response_type, VERSIONS[response_type.API_KEY])[1]

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


def check(error_code: int, action: str) -> None:
    if error_code:
        raise BenchError(f"{action} failed with {Errors(error_code).name}")
