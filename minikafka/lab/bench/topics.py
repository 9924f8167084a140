"""A topic that lives for one round."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager

from minikafka.lab.bench.batches import Shape
from minikafka.lab.bench.connection import (
    TIMEOUT_MS,
    Address,
    BenchError,
    Connection,
    NoAnswerError,
    check,
)
from minikafka.lab.bench.producer import ALL, Producer
from minikafka.wire.errors import Errors
from minikafka.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from minikafka.wire.messages.delete_topics import DeleteTopicsRequest
from minikafka.wire.messages.metadata import MetadataRequest

PREFIX = "minikafka-bench-"
# Whatever the brokers' defaults, batches must be stored as they were sent, to be recognised.
UNALTERED = {
    "cleanup.policy": "delete",
    "compression.type": "producer",
    "message.timestamp.type": "CreateTime",
}


def find_brokers(bootstrap: Address) -> dict[int, Address]:
    """By id. The first is the one that takes requests for the controller."""
    try:
        with closing(Connection(bootstrap)) as connection:
            metadata = connection.call(MetadataRequest([]))
    except NoAnswerError as error:
        limit = "The bench speaks only PLAINTEXT, so it cannot use TLS or SASL"
        raise BenchError(f"{error}. {limit}") from None
    brokers = sorted(metadata.brokers, key=lambda each: each.node_id != metadata.controller_id)
    return {each.node_id: (each.host, each.port) for each in brokers}


def spread(brokers: Sequence[int], partitions: int, replicas: int) -> list[list[int]]:
    """Placing the replicas ourselves gives every round the same layout."""
    return [[brokers[(n + i) % len(brokers)] for i in range(replicas)] for n in range(partitions)]


def new_name() -> str:
    return PREFIX + secrets.token_hex(4)


def creation(name: str, layout: list[list[int]], config: Mapping[str, str]) -> CreateTopicsRequest:
    topic = CreatableTopic(name, -1, -1)
    topic.assignments = [CreatableReplicaAssignment(*each) for each in enumerate(layout)]
    topic.configs = [CreatableTopicConfig(*each) for each in config.items()]
    return CreateTopicsRequest([topic], TIMEOUT_MS)


@contextmanager
def fresh_topic(brokers: Mapping[int, Address], layout: list[list[int]]) -> Iterator[str]:
    name = new_name()
    controller = next(iter(brokers.values()))
    may_exist = False
    try:
        with closing(Connection(controller)) as connection:
            connection.version(DeleteTopicsRequest)  # Make nothing that cannot be removed.
            may_exist = True  # From here on, an interrupt may come too late to prevent it.
            created = connection.call(creation(name, layout, UNALTERED)).topics[0]
        may_exist = created.error_code in (Errors.NONE, Errors.REQUEST_TIMED_OUT)
        check(created.error_code, "CreateTopics", created.error_message)
        yield name
    finally:
        if may_exist:
            _delete(controller, name)


@contextmanager
def started_producers(
    leaders: Mapping[int, Address], topic: str, shape: Shape, acks: int = ALL
) -> Iterator[list[Producer]]:
    """One for each partition in `leaders`, with a connection of its own."""
    with ExitStack() as stack:
        producers = [
            Producer(stack.enter_context(closing(Connection(leader))), topic, index, shape, acks)
            for index, leader in leaders.items()
        ]
        for producer in producers:
            producer.start()
        yield producers


def leaders_of(brokers: Mapping[int, Address], layout: list[list[int]]) -> dict[int, Address]:
    return {index: brokers[replicas[0]] for index, replicas in enumerate(layout)}


def _delete(controller: Address, name: str) -> None:
    try:
        with closing(Connection(controller)) as connection:
            request = DeleteTopicsRequest(topic_names=[name], timeout_ms=TIMEOUT_MS)
            deleted = connection.call(request).responses[0]
        if deleted.error_code != Errors.UNKNOWN_TOPIC_OR_PARTITION:
            check(deleted.error_code, "DeleteTopics", deleted.error_message)
    except (BenchError, OSError) as error:
        raise BenchError(f"{error}; the topic {name} is left behind") from None
