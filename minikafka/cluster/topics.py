"""Creating, reading and waiting on topics, for `Cluster`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from minikafka.cluster import probes
from minikafka.cluster.clock import be_heard
from minikafka.cluster.errors import ClusterError, check_type
from minikafka.cluster.node import Node
from minikafka.cluster.probes import PartitionState, Record
from minikafka.cluster.supervisor import Supervisor
from minikafka.cluster.waiting import wait_until
from minikafka.config.setting import to_text
from minikafka.wire.errors import Errors
from minikafka.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from minikafka.wire.messages.delete_topics import DeleteTopicsRequest

NEW_LEADER_S = 5


async def create(
    supervisor: Supervisor,
    name: str,
    shape: tuple[int | None, int | None],
    config: Mapping[str, object],
    assignment: Sequence[Sequence[int]],
) -> None:
    partitions, replication_factor = (-1 if each is None else each for each in shape)
    check_type("name", name, str, "a string")
    check_type("partitions", partitions, int, "a whole number")
    check_type("replication_factor", replication_factor, int, "a whole number")
    check_type("config", config, Mapping, "a dict")
    for ids in assignment:
        check_type("each partition's assignment", ids, Iterable, "a list of broker ids")
    topic = CreatableTopic(
        name,
        partitions,
        replication_factor,
        [CreatableReplicaAssignment(index, list(ids)) for index, ids in enumerate(assignment)],
        [CreatableTopicConfig(key, to_text(value)) for key, value in config.items()],
    )
    result = (await supervisor.decide(CreateTopicsRequest([topic]))).topics[0]
    check(f"create topic {name!r}", result.error_code, result.error_message)


async def delete(supervisor: Supervisor, names: list[str]) -> None:
    for result in (await supervisor.decide(DeleteTopicsRequest(topic_names=names))).responses:
        check(f"delete topic {result.name!r}", result.error_code, result.error_message)


async def compact(supervisor: Supervisor, topic: str) -> None:
    for broker in supervisor.brokers.values():
        if broker.responsive:  # A follower learns what is committed only with its next fetch.
            await broker.call(be_heard, supervisor.reachable_from(broker))
    for partition in await states(supervisor, topic, None):
        for broker_id in partition.replicas:
            if broker_id in supervisor.brokers and supervisor.brokers[broker_id].responsive:
                await supervisor.brokers[broker_id].call(compact_log, topic, partition.partition)


async def compact_log(node: Node, topic: str, index: int) -> None:
    try:
        await node.broker.log_cleanup.compact_now(probes.log_of(node, topic, index))
    except (OSError, ValueError) as error:
        raise ClusterError(f"Cannot compact {topic}-{index}: {error}") from None


def check(action: str, code: int, message: str | None = None) -> None:
    if code:
        raise ClusterError(
            f"Cannot {action}: {Errors(code).name}{f': {message}' if message else ''}"
        )


async def states(supervisor: Supervisor, topic: str, index: int | None) -> list[PartitionState]:
    check_type("partition", index, int | None, "a whole number")
    found = await supervisor.partition_states(topic)
    if not found:
        raise ClusterError(f"There is no topic {topic!r}")
    if index is not None and not 0 <= index < len(found):
        raise ClusterError(f"Topic {topic!r} has partitions 0 to {len(found) - 1}, not {index}")
    return found if index is None else [found[index]]


async def state(supervisor: Supervisor, topic: str, index: int) -> PartitionState:
    return (await states(supervisor, topic, index))[0]


async def records(
    supervisor: Supervisor, topic: str, index: int | None, last: int | None = None
) -> list[Record]:
    if last is not None and last < 0:
        raise ValueError(f"last is a number of offsets, not {last}")
    found: list[Record] = []
    for partition in await states(supervisor, topic, index):
        found += await _read(supervisor, topic, partition.partition, last)
    return found


async def _read(supervisor: Supervisor, topic: str, index: int, last: int | None) -> list[Record]:
    async def ask_leader() -> list[Record] | None:
        leader = supervisor.leader_of(await state(supervisor, topic, index))
        try:
            return await leader.call(probes.committed_records, topic, index, last)
        except OSError as error:
            raise ClusterError(f"Cannot read {topic}-{index}: {error}") from None

    what = f"the new leader of {topic}-{index} to learn what is committed"
    return await wait_until(ask_leader, lambda seen: seen is not None, what, NEW_LEADER_S) or []


async def wait_for_leader(supervisor: Supervisor, topic: str, index: int, timeout_s: float) -> int:
    def is_led(seen: PartitionState) -> bool:
        return seen.leader in supervisor.brokers and supervisor.brokers[seen.leader].responsive

    leader = (await _wait(supervisor, topic, index, is_led, "a live leader", timeout_s)).leader
    assert leader is not None
    return leader


async def wait_for_isr(
    supervisor: Supervisor, topic: str, index: int, isr: Collection[int] | None, timeout_s: float
) -> None:
    def matches(seen: PartitionState) -> bool:
        return seen.isr == set(seen.replicas if isr is None else isr)

    what = "a full ISR" if isr is None else f"the ISR {sorted(isr)}"
    await _wait(supervisor, topic, index, matches, what, timeout_s)


async def _wait(
    supervisor: Supervisor,
    topic: str,
    index: int,
    condition: Callable[[PartitionState], bool],
    what: str,
    timeout_s: float,
) -> PartitionState:
    check_type("partition", index, int, "a whole number")

    async def look() -> list[PartitionState]:
        return [
            each for each in await supervisor.partition_states(topic) if each.partition == index
        ]

    def describe(seen: list[PartitionState]) -> str:
        if not seen:
            return "no such partition"
        return f"leader {seen[0].leader}, replicas {seen[0].replicas}, ISR {sorted(seen[0].isr)}"

    what = f"{what} of {topic}-{index}"
    seen = await wait_until(
        look,
        lambda seen: seen and condition(seen[0]),
        what,
        timeout_s,
        describe,
        despite_errors=True,
    )
    await supervisor.settle()
    return seen[0]


async def wait_for_records(
    supervisor: Supervisor, topic: str, count: int, timeout_s: float
) -> list[Record]:
    return await wait_until(
        lambda: records(supervisor, topic, None),
        lambda seen: len(seen) >= count,
        f"{count} records in {topic}",
        timeout_s,
        lambda seen: str(len(seen)),
        despite_errors=True,
    )
