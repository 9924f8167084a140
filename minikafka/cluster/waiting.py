"""Waiting on the cluster's loop: for a condition, and for several nodes at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from minikafka.cluster.errors import ClusterError, WaitTimeoutError, check_type

T = TypeVar("T")

DEFAULT_TIMEOUT_S = 30.0
MAX_POLL_S = 0.02


async def wait_until(
    look: Callable[[], Awaitable[T]],
    condition: Callable[[T], object],
    what: str,
    timeout_s: float,
    describe: Callable[[T], str] = str,
    *,
    despite_errors: bool = False,
) -> T:
    """`despite_errors` is for when a topic, its leader or a coordinator may be on the way."""
    check_type("timeout", timeout_s, int | float, "a number of seconds")
    loop = asyncio.get_running_loop()
    deadline, pause_s = loop.time() + timeout_s, 0.001
    while True:
        try:
            if condition(seen := await look()):
                return seen
            instead = describe(seen)
        except ClusterError as error:
            if not despite_errors:
                raise
            instead = f"an error: {error}"
        if loop.time() >= deadline:
            raise WaitTimeoutError(f"Waited {timeout_s:g} s for {what}; saw {instead}")
        await asyncio.sleep(pause_s)
        pause_s = min(1.5 * pause_s, MAX_POLL_S)


async def gather(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Unlike asyncio's, this leaves nothing running when one call fails."""
    calls = list(calls)
    if len(calls) == 1:  # A task would cost a one-broker cluster three trips round the loop.
        return [await calls[0]]
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
