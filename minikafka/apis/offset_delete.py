"""OffsetDelete: forget a group's offsets in topics that it no longer consumes."""

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)
from minikafka.wire.topics import TopicPartition


async def handle(broker: Broker, request: Request[OffsetDeleteRequest]) -> OffsetDeleteResponse:
    body = request.body
    if not body.group_id:
        raise KafkaError(Errors.INVALID_GROUP_ID)
    response = OffsetDeleteResponse()
    answers: list[tuple[TopicPartition, OffsetDeleteResponsePartition]] = []
    for topic in body.topics:
        partitions = [OffsetDeleteResponsePartition(p.partition_index) for p in topic.partitions]
        response.topics.append(OffsetDeleteResponseTopic(topic.name, partitions))
        answers += [(TopicPartition(topic.name, each.partition_index), each) for each in partitions]

    known = [partition for partition, _ in answers if broker.metadata.partition(*partition)]
    outcomes = await broker.group_coordinator.offsets(body.group_id).delete(body.group_id, known)
    for partition, answer in answers:
        answer.error_code = outcomes.get(partition, Errors.UNKNOWN_TOPIC_OR_PARTITION)
    return response
