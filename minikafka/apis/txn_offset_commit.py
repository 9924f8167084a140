"""TxnOffsetCommit: store offsets that count only if the producer's transaction commits.

This is what makes consume-transform-produce atomic: the position in the input is just one more
record of the transaction that writes the output.
"""

from minikafka.broker import Broker
from minikafka.coordinator.group.commit_batch import CommitBatch
from minikafka.coordinator.group.offset_manager import Committer
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
)

FIRST_VERSION_WITH_LOAD_IN_PROGRESS = 2
CLIENT_ERRORS = {
    Errors.GROUP_ID_NOT_FOUND: Errors.ILLEGAL_GENERATION,
    # The transaction's coordinator is out of reach. Looking for the group's again would not help.
    Errors.NETWORK_EXCEPTION: Errors.COORDINATOR_LOAD_IN_PROGRESS,
    Errors.NOT_ENOUGH_REPLICAS: Errors.COORDINATOR_NOT_AVAILABLE,
    Errors.NOT_LEADER_OR_FOLLOWER: Errors.NOT_COORDINATOR,
}


async def handle(
    broker: Broker, request: Request[TxnOffsetCommitRequest]
) -> TxnOffsetCommitResponse:
    batch = CommitBatch(broker.config, broker.host.clock.now_ms())
    response = TxnOffsetCommitResponse()
    for topic in request.body.topics:
        response.topics.append(answers := TxnOffsetCommitResponseTopic(topic.name))
        for asked in topic.partitions:
            answers.partitions.append(TxnOffsetCommitResponsePartition(asked.partition_index))
            batch.add(broker.metadata.topics.get(topic.name), asked, answers.partitions[-1])
    try:
        if batch.answers:
            await _commit(broker, request.body, batch)
    except KafkaError as error:
        code = CLIENT_ERRORS.get(error.code, error.code)
        too_old = request.version < FIRST_VERSION_WITH_LOAD_IN_PROGRESS
        loading = code == Errors.COORDINATOR_LOAD_IN_PROGRESS
        batch.fail(Errors.COORDINATOR_NOT_AVAILABLE if loading and too_old else code)
    return response


async def _commit(broker: Broker, body: TxnOffsetCommitRequest, batch: CommitBatch) -> None:
    if not body.group_id:
        raise KafkaError(Errors.INVALID_GROUP_ID)
    coordinator, producer = broker.group_coordinator, (body.producer_id, body.producer_epoch)
    partition = coordinator.runtime.shard_for(body.group_id).partition
    # Offsets written outside an open transaction would get no marker, and stay pending for ever.
    await broker.transaction_verifier.verify(partition, body.transactional_id, *producer)
    committer = Committer(
        body.group_id, body.member_id, body.group_instance_id, body.generation_id, producer
    )
    await coordinator.offsets(body.group_id).commit(committer, batch.offsets)
