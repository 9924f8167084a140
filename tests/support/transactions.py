"""A transactional producer that sends each request only when told to."""

from kio.schema.describe_transactions.v0.response import TransactionState

from tests.support.batches import batch, parse_batches
from tests.support.cluster import unique_name
from tests.support.messages import Error
from tests.support.partition import LATEST, READ_COMMITTED, only
from tests.support.waiting import wait_until

TRANSACTIONAL, CONTROL = 0x10, 0x20
TRANSACTION_KEY = 1
# The last versions before `transaction.version` 2, which Apache Kafka serves as it always did.
PRODUCE, ADD_PARTITIONS, END = 11, 3, 4
RETRIABLE = {
    Error.CONCURRENT_TRANSACTIONS,
    Error.COORDINATOR_LOAD_IN_PROGRESS,
    Error.COORDINATOR_NOT_AVAILABLE,
    Error.NOT_COORDINATOR,
}

# Kafka sends a start time of -1 before the first transaction, which kio reads only if nullable.
TransactionState.__dataclass_fields__["transaction_start_time"].type |= None


class Transactor:
    """Creating one initializes it. Methods retry what a client would, and return the error code."""

    def __init__(self, cluster, transactional_id=None, timeout_ms=60_000):
        self.cluster = cluster
        self.name = transactional_id or unique_name("transaction")
        self.timeout_ms = timeout_ms
        assert self.init() == Error.NONE

    @property
    def coordinator(self):
        return self.cluster.find_coordinator(self.name, TRANSACTION_KEY)

    @property
    def identity(self):
        return {"producer_id": self.id, "producer_epoch": self.epoch}

    def call(self, api, version=None, /, **fields):
        """Ask the coordinator once."""
        return self.cluster.broker(self.coordinator).call(api, version, **fields)

    def init(self, version=None, **fields):
        fields = {"transactional_id": self.name, "transaction_timeout_ms": self.timeout_ms} | fields
        response = wait_until(
            lambda: self.call("InitProducerId", version, **fields),
            lambda response: response.error_code not in RETRIABLE,
        )
        if response.error_code == Error.NONE:
            self.id, self.epoch, self.sequences = response.producer_id, response.producer_epoch, {}
        return response.error_code

    def add(self, *partitions, version=ADD_PARTITIONS):
        """The code that all the partitions got."""
        codes = wait_until(
            lambda: set(self.add_once(*partitions, version=version).values()),
            lambda codes: not codes & RETRIABLE,
        )
        return only(list(codes))

    def add_once(self, *partitions, version=ADD_PARTITIONS):
        response = self.call(
            "AddPartitionsToTxn",
            version,
            v3_and_below_transactional_id=self.name,
            v3_and_below_producer_id=self.id,
            v3_and_below_producer_epoch=self.epoch,
            v3_and_below_topics=topics_of(partitions),
        )
        return codes_of(response.results_by_topic_v3_and_below)

    def add_offsets(self, group_id, version=None):
        return self.retry("AddOffsetsToTxn", version, group_id=group_id)

    def end(self, committed, version=END):
        return self.retry("EndTxn", version, committed=committed)

    def end_once(self, committed):
        fields = {"transactional_id": self.name, "committed": committed} | self.identity
        return self.call("EndTxn", END, **fields).error_code

    def retry(self, api, version, **fields):
        fields |= {"transactional_id": self.name} | self.identity
        return wait_until(
            lambda: self.call(api, version, **fields).error_code, lambda c: c not in RETRIABLE
        )

    def next_batch(self, partition, *values):
        sequence = self.sequences.get((partition.topic, partition.index), 0)
        return batch(*values, flags=TRANSACTIONAL, base_sequence=sequence, **self.identity)

    def produce(self, partition, *values, version=PRODUCE):
        records = self.next_batch(partition, *values)
        code = partition.produce(records, version, transactional_id=self.name).error_code
        if code == Error.NONE:
            key = partition.topic, partition.index
            self.sequences[key] = self.sequences.get(key, 0) + len(values)
        return code

    def write(self, partition, *values):
        """Add the partition and produce to it, both of which must succeed."""
        assert self.add(partition) == Error.NONE
        assert self.produce(partition, *values) == Error.NONE

    def finish(self, committed):
        """End the transaction, and wait for its markers."""
        assert self.end(committed) == Error.NONE
        self.wait_for_state("CompleteCommit" if committed else "CompleteAbort")

    def describe(self):
        def ask():
            response = self.call("DescribeTransactions", transactional_ids=[self.name])
            return only(response.transaction_states)

        return wait_until(ask, lambda description: description.error_code not in RETRIABLE)

    def wait_for_state(self, state):
        return wait_until(self.describe, lambda found: found.transaction_state == state)


class BumpingTransactor(Transactor):
    """Speaks `transaction.version` 2: it adds nothing, and takes a new epoch from each end."""

    def produce(self, partition, *values, version=None):
        produce = super().produce
        return wait_until(
            lambda: produce(partition, *values, version=version),
            lambda code: code not in (Error.CONCURRENT_TRANSACTIONS, Error.NOT_ENOUGH_REPLICAS),
        )

    def write(self, partition, *values):
        assert self.produce(partition, *values) == Error.NONE

    def commit_offset(self, group, partition, offset):
        entry = {"partition_index": partition.index, "committed_offset": offset}
        fields = {"transactional_id": self.name, "group_id": group.id} | self.identity
        fields["topics"] = [{"name": partition.topic, "partitions": [entry]}]
        return wait_until(
            lambda: (
                only(only(group.call("TxnOffsetCommit", **fields).topics).partitions).error_code
            ),
            lambda code: code not in RETRIABLE,
        )

    def end(self, committed):
        return wait_until(lambda: self.end_once(committed), lambda code: code not in RETRIABLE)

    def end_once(self, committed):
        fields = {"transactional_id": self.name, "committed": committed} | self.identity
        response = self.call("EndTxn", **fields)
        if response.error_code == Error.NONE:
            self.id, self.epoch, self.sequences = response.producer_id, response.producer_epoch, {}
        return response.error_code


def topics_of(partitions, field="partitions"):
    topics = {}
    for partition in partitions:
        topics.setdefault(partition.topic, []).append(partition.index)
    return [{"name": name, field: indexes} for name, indexes in topics.items()]


def codes_of(topic_results):
    return {
        (topic.name, result.partition_index): result.partition_error_code
        for topic in topic_results
        for result in topic.results_by_partition
    }


def stable_offset(partition):
    response = partition.list_offset(LATEST, isolation_level=READ_COMMITTED)
    assert response.error_code == Error.NONE
    return response.offset


def read_committed(partition, offset=0, **fields):
    """Values as a consumer filters them: by nothing but each response's aborted transactions."""
    values = []
    while True:
        response = partition.fetch(offset, isolation_level=READ_COMMITTED, **fields)
        assert response.error_code == Error.NONE
        if not response.records:
            return values
        upcoming = sorted((t.first_offset, t.producer_id) for t in response.aborted_transactions)
        aborting = set()
        for stored in parse_batches(response.records):
            offset = stored.base_offset + stored.last_offset_delta + 1
            while upcoming and upcoming[0][0] < offset:
                aborting.add(upcoming.pop(0)[1])
            if stored.attributes & CONTROL:
                if not is_commit(stored):
                    aborting.discard(stored.producer_id)
            elif stored.producer_id not in aborting:
                values += [record.value for record in stored.records]


def is_commit(marker):
    return only(marker.records).key == b"\0\0\0\1"


def marker_fields(partition, producer, committed, coordinator_epoch):
    """A WriteTxnMarkers request, as an operator's tool sends it."""
    marker = producer.identity | {
        "transaction_result": committed,
        "coordinator_epoch": coordinator_epoch,
        "topics": topics_of([partition], "partition_indexes"),
    }
    return {"markers": [marker]}


def describe_producers(partition):
    topics = topics_of([partition], "partition_indexes")
    response = partition.connection.call("DescribeProducers", topics=topics)
    return only(only(response.topics).partitions)
