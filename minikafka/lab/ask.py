"""One request to one chosen broker.

An admin client picks its own broker and retries. A story often needs the opposite: this broker's
answer, with its error code, and no wait for a broker that is paused.
"""

import socket
from typing import cast

from minikafka.wire.codec import RequestMessage, Response
from minikafka.wire.headers import frame_request, read_response

TIMEOUT_S = 90


def ask(
    address: tuple[str, int], request: RequestMessage[Response], version: int | None = None
) -> Response:
    version = request.MAX_VERSION if version is None else version
    with socket.create_connection(address, TIMEOUT_S) as link, link.makefile("rb") as answers:
        chunks = frame_request(request, version, 1, "minikafka-lab")
        link.sendall(b"".join(cast(list[bytes], chunks)))  # A request holds no slice of a file.
        if not (frame := answers.read(int.from_bytes(answers.read(4)))):
            raise ConnectionError(f"{address[0]}:{address[1]} closed the connection")
    response: Response = read_response(memoryview(frame), request.RESPONSE, version)[1]
    return response
