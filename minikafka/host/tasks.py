"""Tasks, timers and signals that belong to one Host.

These tasks await ordinary asyncio futures, but differ from asyncio's in two ways. They start at
once, so a request that never waits is answered without a trip round the event loop. And they
resume through `Host.run`, so a paused or killed node runs none of them.
"""

from __future__ import annotations

from asyncio import Future
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minikafka.host.host import Host

HELD_RETRY_MS = 50


class Task:
    __slots__ = ("_coroutine", "_host", "_running", "done")

    def __init__(self, host: Host, coroutine: Coroutine[Any, Any, object]) -> None:
        self._host = host
        self._coroutine = coroutine
        self._running = False
        self.done = False
        if host.killed:
            self.cancel()
        else:
            self._step()

    def cancel(self) -> None:
        """End the task where it waits. Its `finally` blocks have run when this returns."""
        self.done = True
        self._host.tasks.pop(self, None)
        if not self._running:
            try:
                self._coroutine.close()
            except Exception as error:
                self._host.report_bug(error)

    def _step(self) -> None:
        if self.done:
            return
        self._running = True
        try:
            awaited = self._coroutine.send(None)
        except StopIteration:
            self.done = True
        except Exception as error:
            self.done = True
            self._host.report_bug(error)
        self._running = False
        if self.done or self._host.killed:
            self.cancel()
            return
        self._host.tasks[self] = None
        if awaited is None:
            self._host.loop.call_soon(self._wake)
        else:
            awaited._asyncio_future_blocking = False  # How any task tells a future "seen".
            awaited.add_done_callback(self._wake)

    def _wake(self, awaited: Future[Any] | None = None) -> None:
        if awaited is not None and not awaited.cancelled():
            awaited.exception()  # Keeps asyncio quiet about an error that a dead task never sees.
        self._host.run(self._step)


class Timer:
    __slots__ = ("_callback", "_handle", "_host")

    def __init__(self, host: Host, delay_ms: float, callback: Callable[[], object]) -> None:
        self._host = host
        self._callback = callback
        self._handle = host.loop.call_later(delay_ms / 1000, host.run, self._fire)
        host.timers[self] = None

    def cancel(self) -> None:
        self._handle.cancel()
        self._host.timers.pop(self, None)

    def _fire(self) -> None:
        if self in self._host.timers:  # It may have been cancelled while a pause held it.
            del self._host.timers[self]
            self._callback()


class PeriodicCheck:
    """Kafka's KafkaScheduler runs these: ISR expiry, retention, checkpoints, session expiry."""

    def __init__(
        self, host: Host, period_ms: int, check: Callable[[], object], first_delay_ms: int | None
    ) -> None:
        self.period_ms = period_ms
        self.task: Task | None = None
        self._host = host
        self._check = check
        self._arm(period_ms if first_delay_ms is None else first_delay_ms)

    def run(self) -> None:
        self._timer.cancel()
        self._arm(self.period_ms)
        if self.is_idle():
            result = self._check()
            if isinstance(result, Coroutine):
                self.task = self._host.spawn(result)

    def is_idle(self) -> bool:
        return self.task is None or self.task.done

    def _arm(self, delay_ms: int) -> None:
        self.due_ms = self._host.clock.monotonic_ms() + delay_ms
        self._timer = Timer(self._host, max(delay_ms, 1), self._on_timer)

    def _on_timer(self) -> None:
        if self._host.checks_held:
            self._timer = Timer(self._host, HELD_RETRY_MS, self._on_timer)
        else:
            self.run()


class Signal:
    """Wakes every task that waits for something to change."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._waiters: dict[Future[None], None] = {}

    def notify(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self, timeout_ms: float | None = None) -> None:
        waiter = self._host.future()
        self._waiters[waiter] = None
        try:
            await (waiter if timeout_ms is None else self._host.wait(waiter, timeout_ms))
        finally:
            del self._waiters[waiter]

    async def until(self, condition: Callable[[], object], timeout_ms: float | None = None) -> bool:
        """Wait until the condition holds. False means that the time ran out first."""
        clock = self._host.clock
        started_ms = clock.elapsed_ms()
        while not condition():
            left_ms = None if timeout_ms is None else started_ms + timeout_ms - clock.elapsed_ms()
            if left_ms is not None and left_ms <= 0:
                return False
            await self.wait(left_ms)
        return True
