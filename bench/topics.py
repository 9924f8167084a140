"""A topic that lives for one round."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from bench.batches import Batch
from bench.client import TIMEOUT_MS, PartitionClient
from bench.connection import Connection, check
from bench.servers import Server, wait_until
from minikafka.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreateTopicsRequest,
)
from minikafka.wire.messages.delete_topics import DeleteTopicsRequest

topic_numbers = itertools.count()


@contextmanager
def fresh_topic(
    server: Server, partitions: int, batches: list[Batch]
) -> Iterator[list[PartitionClient]]:
    """A started client for each partition. Every broker holds them all, and leads one at most."""
    name = f"bench{next(topic_numbers)}"
    ids = list(server.addresses)
    # Placing the replicas ourselves gives every contender the same layout.
    assignments = [CreatableReplicaAssignment(n, ids[n:] + ids[:n]) for n in range(partitions)]
    with ExitStack() as stack:
        leaders = [
            stack.enter_context(closing(Connection(server.addresses[broker_id])))
            for broker_id in ids[:partitions]
        ]
        topic = CreatableTopic(name, -1, -1, assignments)
        check(leaders[0].call(CreateTopicsRequest([topic])).topics[0].error_code, "CreateTopics")
        clients = [PartitionClient(leader, name, n, batches) for n, leader in enumerate(leaders)]
        for client in clients:
            client.start()
        yield clients
        deleted = leaders[0].call(DeleteTopicsRequest(topic_names=[name], timeout_ms=TIMEOUT_MS))
        check(deleted.responses[0].error_code, "DeleteTopics")
    # Otherwise the disk fills, and the next contender's round pays for this one's cleaning.
    wait_until(lambda: not server.stores(name), f"the files of topic {name} to be deleted")
