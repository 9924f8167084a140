"""Keeping a late write from opening a transaction that nobody will ever end (KIP-890).

A partition opens a transaction when a transactional batch arrives. If that batch was delayed past
its marker, the coordinator knows nothing of it: no marker follows, and read_committed consumers
stop there for good. So before a producer's first write, the leader asks the coordinator whether the
partition is in the transaction. The marker could still land between the answer and the append, so
the answer is kept in a `VerificationGuard`, which a marker voids and the append checks.

Mirrors Kafka's AddPartitionsToTxnManager.
"""

from collections.abc import Callable

from minikafka.config import BrokerConfig
from minikafka.coordinator.partitioning import partition_for
from minikafka.coordinator.transaction.peers import Peers
from minikafka.host import Host
from minikafka.metadata.cache import MetadataCache
from minikafka.network.request_channel import Request
from minikafka.replication.partition import Partition
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.add_partitions_to_txn import (
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
    AddPartitionsToTxnTransaction,
)
from minikafka.wire.messages.produce import ProduceRequest
from minikafka.wire.records import RecordBatch
from minikafka.wire.topics import TRANSACTION_STATE

FIRST_PRODUCE_VERSION_WITH_ABORTABLE = 11
# The coordinator's answer, as the producer must hear it from somebody who is not its coordinator.
RELAYED_ERRORS = {
    Errors.PRODUCER_FENCED: Errors.INVALID_PRODUCER_EPOCH,
    Errors.TRANSACTION_ABORTABLE: Errors.INVALID_TXN_STATE,
    Errors.NOT_COORDINATOR: Errors.COORDINATOR_NOT_AVAILABLE,
    Errors.COORDINATOR_LOAD_IN_PROGRESS: Errors.COORDINATOR_NOT_AVAILABLE,
}


class TransactionVerifier:
    def __init__(self, host: Host, config: BrokerConfig, metadata: MetadataCache) -> None:
        self._config = config
        self._metadata = metadata
        self._peers = Peers(host, config, metadata, "txn-verifier")

    async def verify(
        self,
        partition: Partition,
        transactional_id: str,
        producer_id: int,
        producer_epoch: int,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        """Return if the producer may append to its transaction here, or raise KafkaError."""
        if not self._config.transaction_partition_verification_enable:
            partition.log.producers.guards.pop(producer_id, None)
            return
        producers = partition.log.producers
        if producers.has_open_transaction(producer_id, producer_epoch):
            producers.guard(producer_id).verified_epoch = producer_epoch
        # If a marker voids the guard while we wait, the answer is stale and we ask again.
        while (
            guard := partition.log.producers.guard(producer_id)
        ).verified_epoch != producer_epoch:
            before_waiting()
            topic = AddPartitionsToTxnTopic(partition.key.topic, [partition.key.partition])
            question = AddPartitionsToTxnTransaction(
                transactional_id, producer_id, producer_epoch, verify_only=True, topics=[topic]
            )
            if code := await self._ask_coordinator(question):
                raise KafkaError(
                    RELAYED_ERRORS.get(code, code),
                    f"Cannot confirm that {partition.key} is in the transaction: {code.name}.",
                )
            guard.verified_epoch = producer_epoch

    async def verify_produce(
        self, request: Request[ProduceRequest], partition: Partition, batch: RecordBatch
    ) -> None:
        """As `verify`, in the error codes that producers expect of a Produce."""
        partition.check_leader()
        producer = batch.producer_id, batch.producer_epoch
        transactional_id = request.body.transactional_id or ""
        partition.log.producers.guard(batch.producer_id).note_attempt(batch)
        try:
            await self.verify(partition, transactional_id, *producer, request.release_handler)
        except KafkaError as error:
            if error.code in (Errors.COORDINATOR_NOT_AVAILABLE, Errors.CONCURRENT_TRANSACTIONS):
                error.code = Errors.NOT_ENOUGH_REPLICAS  # Which every producer retries.
            elif (
                error.code == Errors.INVALID_TXN_STATE
                and request.version >= FIRST_PRODUCE_VERSION_WITH_ABORTABLE
            ):
                error.code = Errors.TRANSACTION_ABORTABLE
            raise

    async def _ask_coordinator(self, question: AddPartitionsToTxnTransaction) -> Errors:
        if (topic := self._metadata.topics.get(TRANSACTION_STATE)) is None:
            return Errors.COORDINATOR_NOT_AVAILABLE
        state = topic.partitions[partition_for(question.transactional_id, len(topic.partitions))]
        try:
            response = await self._peers.send(state.leader, AddPartitionsToTxnRequest([question]))
        except ConnectionError:
            return Errors.COORDINATOR_NOT_AVAILABLE
        (result,) = response.results_by_transaction[0].topic_results[0].results_by_partition
        return Errors(result.partition_error_code)
