"""Everything that one run of an incident saw, as plain data. Reports are drawn from it.

Every `time_s` counts seconds from the start of the run.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from minikafka.cluster.metrics import Metrics
from minikafka.cluster.probes import PartitionState

Outcome = Literal["passed", "failed", "skipped"]


class Step(NamedTuple):
    time_s: float
    kind: Literal["step", "fault", "fix"]
    text: str


class Check(NamedTuple):
    time_s: float
    claim: str
    observed: str
    passed: bool
    myth: str | None = None  # The popular explanation that this check refutes.


class Snapshot(NamedTuple):
    time_s: float
    metrics: Metrics  # Without histogram buckets. Empty on Apache Kafka.
    partitions: list[PartitionState]


class Write(NamedTuple):
    """One record that a producer sent, and what became of it."""

    time_s: float  # When it was acknowledged, or failed.
    latency_s: float
    writer: str
    sequence: int
    topic: str
    size: int
    partition: int | None
    offset: int | None
    error: str | None  # The name of the client's exception, or None if it was acknowledged.

    @property
    def fate(self) -> str:
        return self.error or "acknowledged"


class Ledger(NamedTuple):
    """What a consumer finds of one writer's records. Acknowledged is kept plus lost."""

    writer: str
    topic: str
    acknowledged: int
    kept: int
    lost: int
    duplicated: int  # Records that are in the log more than once.
    failed: int
    failed_but_written: int

    def __str__(self) -> str:
        text = (
            f"{self.acknowledged} acknowledged: {self.kept} kept, {self.lost} lost, "
            f"{self.duplicated} duplicated"
        )
        if self.failed:
            text += f"; {self.failed} failed, {self.failed_but_written} of them in the log"
        return text


class Event(NamedTuple):
    """A line of the cluster's timeline."""

    time_s: float
    node: str
    message: str


@dataclass
class Recording:
    name: str
    summary: str
    description: str = ""
    broker: str = "minikafka"
    cause: str | None = None
    outcome: Outcome = "failed"
    reason: str = ""  # Why it failed or was skipped.
    duration_s: float = 0
    settings: dict[str, object] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    ledgers: list[Ledger] = field(default_factory=list)
    timeline: list[Event] = field(default_factory=list)
