"""Three kinds of time, because a test may move one of them and real clients never move theirs.

`now_ms` is the wall clock, which clients stamp records with too. `elapsed_ms` times what a client
also times. `monotonic_ms` and `age_ms` time what only brokers judge (sessions, replica lag,
retention), and include every jump.
"""

import asyncio
import sys
import time
from functools import partial
from typing import Final

from mypy_extensions import mypyc_attr

TICK_MS: Final = 250
MAX_GAP_MS: Final = 2 * TICK_MS

if sys.platform == "win32":
    _wall_clock_ns = time.time_ns
else:
    _wall_clock_ns = partial(time.clock_gettime_ns, time.CLOCK_REALTIME)


@mypyc_attr(allow_interpreted_subclasses=True)
class Clock:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.stopwatch = time.perf_counter  # In seconds, for metrics and for taking turns.
        self.loop_seconds = loop.time
        self.jumps: list[tuple[int, int]] = []  # when, how far
        self._last_read_ms = self.elapsed_ms()
        self._monotonic_ms = 0

    def now_ms(self) -> int:
        return wall_clock_ms()

    def elapsed_ms(self) -> int:
        return int(self.loop_seconds() * 1000)

    def monotonic_ms(self) -> int:
        """Time that this node has witnessed.

        A running node reads it every TICK_MS. A longer gap means that the node itself stood still
        (a breakpoint, a busy machine), and it must not blame its peers for their silence.
        """
        elapsed_ms = self.elapsed_ms()
        if elapsed_ms != self._last_read_ms:
            self._monotonic_ms += min(elapsed_ms - self._last_read_ms, MAX_GAP_MS)
            self._last_read_ms = elapsed_ms
        return self._monotonic_ms

    def age_ms(self, timestamp_ms: int, written_ms: int | None = None) -> int:
        """How old a timestamp is, counting the jumps made since it was written down."""
        since_ms = timestamp_ms if written_ms is None else written_ms
        return self.now_ms() - timestamp_ms + self.jumped_since_ms(since_ms)

    def jumped_since_ms(self, when_ms: int) -> int:
        if not self.jumps:
            return 0
        return sum(distance_ms for at_ms, distance_ms in self.jumps if at_ms >= when_ms)

    def jump(self, at_ms: int, distance_ms: int) -> None:
        self.jumps.append((at_ms, distance_ms))
        self._monotonic_ms += distance_ms


def wall_clock_ms() -> int:
    """The system's own time. A test may have frozen `time.time`, but not for its C clients."""
    return _wall_clock_ns() // 1_000_000
