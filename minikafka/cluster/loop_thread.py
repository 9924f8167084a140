"""A cluster's own thread and event loop, so that a blocking client in a test cannot stall it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar
from typing import Any, TypeVar

from minikafka.cluster.errors import ClusterError
from minikafka.cluster.runner import new_event_loop

T = TypeVar("T")

_errand: ContextVar["Errand | None"] = ContextVar("errand", default=None)


class LoopThread:
    def __init__(self) -> None:
        self.loop = new_event_loop()
        self.closed = False
        self._closing = threading.Lock()  # A call that slipped in behind close() would never end.
        self._thread = threading.Thread(target=self._main, name="minikafka", daemon=True)
        self._thread.start()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the loop, and wait for it. Ctrl-C cancels it."""
        __tracebackhide__ = True  # From pytest's reports.
        with self._closing:
            if self.closed:
                coroutine.close()
                raise ClusterError("The cluster has stopped")
            future = asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        try:
            if errand := _errand.get():
                errand.wait_on(future)
            return future.result()
        except CancelledError:
            raise ClusterError("The cluster has stopped") from None
        except ClusterError as error:  # Its message says it all. Our frames would bury the test's.
            raise error.with_traceback(None) from error.__cause__
        finally:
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


class Errand:
    """Blocking work done for someone who may stop waiting: a coroutine, or an HTTP client."""

    def __init__(self) -> None:
        self._cancelled = False
        self._call: Future[Any] | None = None

    def run(self, work: Callable[[], T]) -> T:
        _errand.set(self)
        return work()

    def cancel(self) -> None:
        """From another thread, end the `LoopThread.run` that it is in, and any later one."""
        self._cancelled = True
        if self._call:
            self._call.cancel()

    def wait_on(self, call: Future[Any]) -> None:
        self._call = call
        if self._cancelled:
            call.cancel()


async def _cancel_the_rest() -> None:
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    await asyncio.gather(*filter(None, rest), return_exceptions=True)
    await asyncio.get_running_loop().shutdown_default_executor()
