"""The cluster's own account of its faults: which are in force, and what each has hit."""

import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from weakref import WeakValueDictionary

from minikafka.cluster.faults.rules import LinkRule, Party, RecordedRequest, RequestRule, Rule
from minikafka.cluster.timeline import Timeline

MAX_RECORDED_REQUESTS = 10_000


class FaultState:
    def __init__(self, fault_id: int, description: str) -> None:
        self.id = fault_id
        self.description = description
        self.rules: Sequence[Rule] = ()
        self.times: int | None = None
        self.fired = 0
        self.requests: deque[RecordedRequest] = deque(maxlen=MAX_RECORDED_REQUESTS)
        self.on_undo: Callable[[], Awaitable[object]] | None = None
        self.downs: Party | None = None  # The node that it has stopped, killed or paused.


class FaultRegistry:
    def __init__(self, timeline: Timeline) -> None:
        self.active: dict[int, FaultState] = {}
        self._issued: WeakValueDictionary[int, FaultState] = WeakValueDictionary()
        self._ids = itertools.count(1)
        self._timeline = timeline

    def new(self, description: str) -> FaultState:
        fault = FaultState(next(self._ids), description)
        self._issued[fault.id] = fault
        return fault

    def rules(self) -> list[Rule]:
        return [rule for fault in self.active.values() for rule in fault.rules]

    def forget_downing(self, party: Party) -> None:
        """The node is up again, however that came about."""
        self.active = {key: each for key, each in self.active.items() if each.downs != party}

    def is_cut(self, one: Party, other: Party) -> bool:
        return any(
            isinstance(rule, LinkRule) and rule.cut and {rule.source, rule.target} == {one, other}
            for rule in self.rules()
        )

    def hit(self, fault_id: int) -> None:
        """Word of a hit may arrive from another process just after the fault was undone."""
        if fault := self._issued.get(fault_id):
            fault.fired += 1

    async def claim(self, fault_id: int, request: RecordedRequest) -> bool:
        fault = self.active.get(fault_id)
        if fault is None or fault.fired == fault.times:
            return False
        fault.fired += 1
        fault.requests.append(request)
        (rule,) = fault.rules
        if isinstance(rule, RequestRule) and rule.action != "record" and fault.fired <= 10:
            sender = f"{request.api} from {request.client_id!r} to {name_of(request.broker)}"
            self._timeline.note(f"Fault {fault.id} hit {sender}")
        return True


def name_of(party: Party) -> str:
    if isinstance(party, int):
        return f"broker {party}"
    return "the controller" if party == "controller" else party
