"""What injecting a fault gives back: the way to undo it, and the proof that it fired."""

from typing import Self

from minikafka.cluster.errors import ClusterError
from minikafka.cluster.faults.registry import FaultState
from minikafka.cluster.faults.rules import RecordedRequest
from minikafka.cluster.loop_thread import LoopThread
from minikafka.cluster.supervisor import Supervisor, wait_until


class Fault:
    """It is in force from the call that made it. A `with` block undoes it at the end."""

    def __init__(self, thread: LoopThread, supervisor: Supervisor, state: FaultState) -> None:
        self.id = state.id
        self.description = state.description
        self._thread = thread
        self._supervisor = supervisor
        self._state = state

    def __repr__(self) -> str:
        return f"<Fault {self.id}: {self.description}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        self.undo()

    @property
    def active(self) -> bool:
        return self.id in self._supervisor.faults.active

    def undo(self) -> None:
        """Does nothing the second time, or once the cluster has stopped."""
        if self.active:
            self._thread.run(self._supervisor.undo(self._state))


class RequestRecording(Fault):
    @property
    def fired(self) -> int:
        """How many requests it has hit."""
        return self._state.fired

    @property
    def requests(self) -> list[RecordedRequest]:
        """The latest of those requests, oldest first."""
        return list(self._state.requests.copy())

    def wait(self, times: int | None = None, *, timeout: float = 30.0) -> None:
        """Wait until it has hit this many requests: by default all it was given, or one."""

        async def count() -> int:
            return self.fired

        goal = times or self._state.times or 1
        what = f"{self!r} to hit {goal} requests"
        self._thread.run(wait_until(count, lambda seen: seen >= goal, what, timeout))


class RequestFault(RequestRecording):
    def __exit__(self, exception_type: object, *exception: object) -> None:
        """A test whose fault never fired has proved nothing, so it fails."""
        self.undo()
        if exception_type is None and not self.fired:
            raise ClusterError(f"{self!r} never fired: no request matched it")
