"""What the doctor saw. The diagnosis is a function of this alone."""

from typing import Literal, NamedTuple

from minikafka.wire.topics import TopicPartition

# A silent broker takes the connection, or the attempt at one, and says nothing.
Status = Literal["answered", "silent", "refused"]
Replica = tuple[TopicPartition, int]
# A metric's name, the broker that measured it, and the leader or follower that it is about.
MetricKey = tuple[str, int, int | None]


class PartitionView(NamedTuple):
    leader: int  # Negative if there is none.
    leader_epoch: int
    replicas: list[int]
    isr: list[int]


class Snapshot(NamedTuple):
    time_s: float
    partitions: dict[TopicPartition, PartitionView]
    status: dict[int, Status]
    fenced: set[int]
    sizes: dict[Replica, int]  # In bytes.
    metrics: dict[MetricKey, float]
    failed_dirs: dict[int, list[str]]  # By broker.


class Observation(NamedTuple):
    snapshots: list[Snapshot]
    lag_limit_s: float  # replica.lag.time.max.ms
    session_s: float  # broker.session.timeout.ms
    min_isr: dict[str, int]  # By topic.
    being_added: set[Replica]  # By a reassignment, so they are rightly outside the ISR.
    metrics_url: str | None
    notes: list[str]
