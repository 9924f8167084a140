"""AddOffsetsToTxn: add a group's partition of `__consumer_offsets` to the transaction.

Offsets are records like any others, so the marker that commits the results commits them too.
"""

from minikafka.broker import Broker
from minikafka.coordinator.partitioning import partition_for
from minikafka.coordinator.transaction.errors import errors_known_to
from minikafka.coordinator.transaction.metadata import Producer
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.add_offsets_to_txn import (
    AddOffsetsToTxnRequest,
    AddOffsetsToTxnResponse,
)
from minikafka.wire.topics import CONSUMER_OFFSETS, TopicPartition


async def handle(
    broker: Broker, request: Request[AddOffsetsToTxnRequest]
) -> AddOffsetsToTxnResponse:
    body = request.body
    if CONSUMER_OFFSETS not in broker.metadata.topics:
        await broker.topic_creator.create(CONSUMER_OFFSETS)
    if (topic := broker.metadata.topics.get(CONSUMER_OFFSETS)) is None:
        raise KafkaError(Errors.COORDINATOR_NOT_AVAILABLE)
    partition = TopicPartition(topic.name, partition_for(body.group_id, len(topic.partitions)))
    with errors_known_to(request):
        await broker.transaction_coordinator.add_partitions(
            body.transactional_id, Producer(body.producer_id, body.producer_epoch), [partition]
        )
    return AddOffsetsToTxnResponse()
