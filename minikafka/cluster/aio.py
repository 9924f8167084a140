"""`.aio`: any blocking method as a coroutine, for tests whose clients share their event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, Self

from minikafka.cluster.loop_thread import Errand


class Blocking:
    """Something whose methods wait for the cluster's thread."""

    @property
    def aio(self) -> "Awaiting":
        """`await thing.aio.method(...)` is `thing.method(...)`, while your own loop runs on."""
        return Awaiting(self)


class Undoable(Blocking, ABC):
    """Something already done, which the end of a `with` or `async with` block undoes."""

    @abstractmethod
    def undo(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        self.undo()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.__exit__, *exception)


class Awaiting:
    def __init__(self, target: Blocking) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        method = getattr(self._target, name)
        if not callable(method):
            raise AttributeError(f"{name} is not a method: put .aio just before a method's name")

        async def call(*args: object, **kwargs: object) -> Any:
            errand = Errand()
            try:
                return await asyncio.to_thread(errand.run, lambda: method(*args, **kwargs))
            finally:
                errand.cancel()

        return call
