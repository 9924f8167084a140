"""Cutting a TCP stream into frames: a 4-byte size, then that many bytes.

The kernel reads straight into one reused buffer, and a frame is a view of it, so a produced batch
goes from the socket to the log file without being copied. The buffer grows with the bytes that
have arrived, never with the size that a frame claims.

Mirrors Kafka's NetworkReceive.
"""

from struct import Struct
from typing import Final

from minikafka.wire.codec import MalformedMessageError

SIZE_BYTES: Final = 4
INITIAL_BYTES: Final = 4 * 1024
READ_AHEAD_BYTES: Final = 256 * 1024
KEEP_BYTES: Final = 4 * 1024 * 1024  # A larger buffer is let go once the frames are small again.

_read_size: Final = Struct(">i").unpack_from


class FrameBuffer:
    def __init__(self, max_frame_bytes: int) -> None:
        self.max_frame_bytes = max_frame_bytes
        self.limit_name = "socket.request.max.bytes"
        self._buffer = memoryview(bytearray(INITIAL_BYTES))
        self._start = self._end = 0
        self._frame_bytes = 0  # Of the latest frame whose size we have seen, prefix included.

    def __len__(self) -> int:
        return self._end - self._start

    def next_frame(self) -> memoryview | None:
        """The next whole frame. It may be overwritten after the next `get_buffer`."""
        if self._end - self._start < SIZE_BYTES:
            return None
        size: int = _read_size(self._buffer, self._start)[0]
        if not 0 <= size <= self.max_frame_bytes:
            raise MalformedMessageError(self._explain(size))
        self._frame_bytes = SIZE_BYTES + size
        end = self._start + self._frame_bytes
        if end > self._end:
            return None
        self._start = end
        return self._buffer[end - size : end]

    def next_api_key(self) -> int | None:
        """What kind of request comes next, which is known long before all of it is here."""
        start = self._start + SIZE_BYTES
        if self._end < start + 2:
            return None
        return self._buffer[start] << 8 | self._buffer[start + 1]

    def get_buffer(self) -> memoryview:
        """Where the next bytes from the socket should go."""
        capacity, held = len(self._buffer), self._end - self._start
        # Reading far past a large frame would mean moving much of the next one to the front.
        wanted = READ_AHEAD_BYTES
        if held:
            wanted = max(wanted, max(self._frame_bytes + SIZE_BYTES, held + 1))
        if held == capacity or (self._end == capacity < wanted):
            self._move_to(memoryview(bytearray(2 * capacity)))
        elif held == 0:
            self._start = self._end = 0
            if capacity > KEEP_BYTES and self._frame_bytes < READ_AHEAD_BYTES:
                self.detach()
        elif self._start and self._start + wanted > capacity:
            self._move_to(self._buffer)
        return self._buffer[self._end : self._start + wanted]

    def received(self, size: int) -> None:
        self._end += size

    def detach(self) -> None:
        """Leave the present buffer to the frames that have been handed out."""
        self._move_to(memoryview(bytearray(max(len(self), INITIAL_BYTES))))

    def _move_to(self, buffer: memoryview) -> None:
        held = len(self)
        buffer[:held] = self._buffer[self._start : self._end]
        self._buffer, self._start, self._end = buffer, 0, held

    def _explain(self, size: int) -> str:
        first = bytes(self._buffer[self._start : self._start + SIZE_BYTES])
        if first.startswith(b"\x16\x03"):
            return "it began a TLS handshake, and this listener has no TLS"
        if first in (b"GET ", b"POST", b"HEAD", b"PUT "):
            return "it sent HTTP, and this port speaks the Kafka protocol"
        return f"a frame claims {size} bytes; {self.limit_name} is {self.max_frame_bytes}"
