"""A cluster's own thread and event loop, so that a blocking client in a test cannot stall it."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar
from typing import Any, TypeVar

from minikafka.cluster.errors import ClusterError
from minikafka.cluster.runner import new_event_loop

T = TypeVar("T")

# In a thread that works for a coroutine: done once that coroutine has stopped waiting.
CALLER_GONE: ContextVar[Future[None] | None] = ContextVar("CALLER_GONE", default=None)


class LoopThread:
    def __init__(self) -> None:
        self.loop = new_event_loop()
        self._calls: dict[threading.Thread, Future[Any]] = {}
        self.closed = False
        self._closing = threading.Lock()  # A call that slipped in behind close() would never end.
        self._thread = threading.Thread(target=self._main, name="minikafka", daemon=True)
        self._thread.start()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the loop, and wait for it. Ctrl-C cancels it."""
        caller = threading.current_thread()
        with self._closing:
            if self.closed:
                coroutine.close()
                raise ClusterError("The cluster has stopped")
            future = asyncio.run_coroutine_threadsafe(coroutine, self.loop)
            self._calls[caller] = future
        try:
            if caller_gone := CALLER_GONE.get():
                caller_gone.add_done_callback(lambda _: future.cancel())
            return future.result()
        except CancelledError:
            raise ClusterError("The cluster has stopped") from None
        finally:
            future.cancel()
            self._calls.pop(caller, None)

    def interrupt(self, caller: threading.Thread) -> None:
        """Cancel what another thread is waiting for in `run`."""
        if future := self._calls.get(caller):
            future.cancel()

    def close(self) -> None:
        with self._closing:
            self.closed = True
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()

    def _main(self) -> None:
        loop = self.loop
        loop.run_forever()
        loop.run_until_complete(_cancel_the_rest())
        loop.close()


async def _cancel_the_rest() -> None:
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    await asyncio.gather(*filter(None, rest), return_exceptions=True)
    await asyncio.get_running_loop().shutdown_default_executor()
