"""InitProducerId without a transactional id, and the sequence numbers that make retries safe."""

import pytest

from tests.support import Error, batch, produce_fields, versions
from tests.support.batches import TRANSACTIONAL

OUT_OF_ORDER = (Error.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
LAST_SEQUENCE = 2**31 - 1


class Producer:
    def __init__(self, cluster):
        self.id = cluster.new_producer_id().producer_id

    def batch(self, sequence, count=1, epoch=0, **options):
        header = {"producer_id": self.id, "producer_epoch": epoch, "base_sequence": sequence}
        return batch(*[b"%d" % (sequence + n) for n in range(count)], **header, **options)

    def write(self, partition, sequence, **options):
        answer = partition.produce(self.batch(sequence, **options))
        return answer.error_code, answer.base_offset


def stored_at(offset):
    return Error.NONE, offset


@pytest.fixture
def producer(cluster):
    return Producer(cluster)


def test_every_version_on_every_broker_gives_a_new_id_at_epoch_0(cluster):
    answers = [
        cluster.new_producer_id(version, broker_id)
        for version in versions("InitProducerId")
        for broker_id in cluster.broker_ids
    ]
    assert {(answer.error_code, answer.producer_epoch) for answer in answers} == {(Error.NONE, 0)}
    ids = {answer.producer_id for answer in answers}
    assert len(ids) == len(answers)
    assert min(ids) >= 0


def test_a_producer_that_has_an_id_still_gets_a_new_one(cluster, producer):
    answer = cluster.new_producer_id(producer_id=producer.id, producer_epoch=0)
    assert (answer.error_code, answer.producer_epoch) == (Error.NONE, 0)
    assert answer.producer_id != producer.id


@pytest.mark.parametrize(
    "fields", [{"producer_id": 5}, {"producer_epoch": 0}, {"transactional_id": ""}], ids=str
)
def test_half_an_identity_is_refused(cluster, fields):
    answer = cluster.new_producer_id(**fields)
    assert (answer.error_code, answer.producer_id) == (Error.INVALID_REQUEST, -1)


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_a_retry_of_any_of_the_last_five_batches_gets_its_first_answer(partition, producer, codec):
    for sequence in range(0, 12, 2):
        assert producer.write(partition, sequence, count=2, codec=codec) == stored_at(sequence)

    for sequence in range(2, 12, 2):
        assert producer.write(partition, sequence, count=2, codec=codec) == stored_at(sequence)
    assert producer.write(partition, 0, count=2, codec=codec) == OUT_OF_ORDER
    assert partition.end_offset() == 12


def test_a_retry_reports_the_timestamp_of_the_first_attempt(cluster, producer):
    partition = cluster.create_partition({"message.timestamp.type": "LogAppendTime"})
    first = partition.produce(producer.batch(0))
    cluster.create_topic()  # Time passes.
    assert partition.produce(producer.batch(0)) == first


@pytest.mark.parametrize(("sequence", "count"), [(4, 1), (0, 2), (1, 2), (2, 2)])
def test_a_gap_or_an_overlap_is_out_of_order(partition, producer, sequence, count):
    producer.write(partition, 0, count=3)

    assert producer.write(partition, sequence, count=count) == OUT_OF_ORDER
    assert producer.write(partition, 3) == stored_at(3)


def test_a_refused_batch_does_not_use_up_its_sequence(partition, producer):
    producer.write(partition, 0)
    assert producer.write(partition, 1, plain=b"\x00")[0] == Error.INVALID_RECORD
    assert producer.write(partition, 1) == stored_at(1)


def test_an_unknown_producer_may_start_anywhere(partition, producer):
    assert producer.write(partition, 17, epoch=4) == stored_at(0)
    assert producer.write(partition, 18, epoch=4) == stored_at(1)


def test_a_new_epoch_starts_at_0_and_fences_the_old_one(partition, producer):
    producer.write(partition, 0)

    assert producer.write(partition, 1, epoch=1) == OUT_OF_ORDER
    assert producer.write(partition, 0, epoch=1) == stored_at(1)
    for sequence in 0, 1:
        assert producer.write(partition, sequence) == (Error.INVALID_PRODUCER_EPOCH, -1)


@pytest.mark.parametrize(("count", "following"), [(1, 0), (3, 2)])
def test_sequences_wrap_around(partition, producer, count, following):
    assert producer.write(partition, LAST_SEQUENCE, count=count) == stored_at(0)
    assert producer.write(partition, LAST_SEQUENCE, count=count) == stored_at(0)
    assert producer.write(partition, following) == stored_at(count)


def test_each_producer_has_its_own_sequence_in_each_partition(cluster, producer):
    first, second = cluster.create_partitions_on_one_broker(2)

    assert producer.write(first, 0) == stored_at(0)
    assert Producer(cluster).write(first, 0) == stored_at(1)
    assert producer.write(second, 0) == stored_at(0)
    assert producer.write(first, 1) == stored_at(2)


def test_retries_pipelined_behind_their_originals_are_dropped(replicated_partition, producer):
    partition, sequences = replicated_partition, [0, 1, 0, 2, 1, 2, 3]
    for sequence in sequences:
        partition.connection.send(
            "Produce", **produce_fields({partition: producer.batch(sequence)})
        )

    answers = [
        partition.connection.receive().responses[0].partition_responses[0] for _ in sequences
    ]

    assert [(a.error_code, a.base_offset) for a in answers] == [stored_at(s) for s in sequences]
    assert partition.values() == [b"0", b"1", b"2", b"3"]


def test_a_transactional_batch_needs_a_transactional_id(partition, producer):
    refused = (Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, -1)
    assert producer.write(partition, 0, flags=TRANSACTIONAL) == refused
