"""Compaction keeps the latest record of each key. Timestamps far apart make segments roll."""

from itertools import count, islice

import confluent_kafka
import kafka
import pytest

from tests.support import CODECS, Error, Record, batch, now_ms, unique_name, wait_until
from tests.support.batches import XERIAL_HEADER

SEGMENT_MS = 60_000
COMPACT = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0, "segment.ms": SEGMENT_MS}
DELETE_HORIZON = 0x40
TIMEOUT_S = 60


@pytest.fixture
def compacted(cluster):
    return cluster.create_partition(COMPACT)


@pytest.fixture
def roll():
    """Start a new segment, with a record of the key `roll`, so that the rest can be cleaned."""
    timestamps = count(now_ms() + 5 * SEGMENT_MS, 2 * SEGMENT_MS)
    return lambda partition: partition.append(Record(b"", b"roll", timestamp=next(timestamps)))


def wait_for_offsets(partition, offsets):
    wait_until(lambda: [r.offset for r in partition.records()], lambda seen: seen == offsets)


@pytest.mark.parametrize("codec", CODECS)
def test_survivors_keep_their_offset_timestamp_headers_and_codec(compacted, roll, codec):
    now = now_ms()
    records = [
        Record(b"%d" % offset, key, (("header", b"%d" % offset),), now - offset, offset)
        for offset, key in enumerate([b"a", b"b", b"a", b"c"])
    ]
    compacted.append(*records, codec=codec)
    compacted.append(Record(b"", b"c"))
    roll(compacted)
    wait_for_offsets(compacted, [1, 2, 4, 5])
    first = compacted.batches()[0]
    assert first.records == records[1:3]
    assert (first.base_offset, first.last_offset_delta, first.codec) == (0, 3, codec)
    assert first.max_timestamp == now - 1


def test_the_active_segment_is_left_alone(compacted, roll):
    compacted.append(Record(b"1", b"a"), Record(b"2", b"a"))
    roll(compacted)
    compacted.append(Record(b"3", b"a"), Record(b"4", b"a"))
    wait_for_offsets(compacted, [1, 2, 3, 4])


def test_a_fetch_in_a_gap_gets_the_next_record_and_the_start_stays(compacted, roll):
    for value in b"1", b"2", b"3":
        compacted.append(Record(value, b"a"))
    roll(compacted)
    wait_for_offsets(compacted, [2, 3])
    assert compacted.fetch(1).records == compacted.fetch(2).records
    assert compacted.fetch(0).log_start_offset == 0


def test_a_tombstone_outlives_its_values_by_one_pass(cluster, roll):
    partition = cluster.create_partition(COMPACT | {"delete.retention.ms": 0})
    partition.append(Record(b"value", b"a"))
    tombstone = Record(None, b"a", timestamp=now_ms() - 5)
    partition.append(tombstone)
    roll(partition)
    wait_for_offsets(partition, [1, 2])
    stamped = partition.batches()[0]
    assert stamped.attributes & DELETE_HORIZON
    assert stamped.records == [tombstone._replace(offset=1)]
    roll(partition)
    wait_for_offsets(partition, [2, 3])


def test_a_producers_last_batch_stays_as_an_empty_header(cluster, compacted, roll):
    ids = {"producer_id": cluster.new_producer_id().producer_id, "producer_epoch": 0}
    compacted.append(Record(b"1", b"a"), base_sequence=0, **ids)
    compacted.append(Record(b"2", b"a"), Record(b"3", b"a"), base_sequence=1, codec="gzip", **ids)
    compacted.append(Record(b"4", b"a"))
    roll(compacted)
    wait_for_offsets(compacted, [3, 4])
    empty = compacted.batches()[0]
    assert (empty.base_offset, empty.last_offset_delta, empty.base_sequence) == (1, 1, 1)
    assert (empty.count, empty.codec, empty.base_timestamp) == (0, "none", -1)
    skipping = batch(Record(b"5", b"a"), base_sequence=4, **ids)
    assert compacted.produce(skipping).error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER


@pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")  # From inside the client.
def test_both_snappy_framings_are_rewritten_as_xerial(bootstrap_servers, compacted, roll):
    topic, value = compacted.topic, b"a" * 1000
    framed = kafka.KafkaProducer(
        bootstrap_servers=bootstrap_servers, compression_type="snappy", linger_ms=10_000
    )
    for _ in range(2):
        framed.send(topic, value, b"kafka-python")
    framed.flush(TIMEOUT_S)
    framed.close()
    address = {"bootstrap.servers": bootstrap_servers}
    unframed = confluent_kafka.Producer(
        address | {"compression.type": "snappy", "linger.ms": 10_000, "batch.num.messages": 2}
    )
    unframed.list_topics(topic, TIMEOUT_S)
    for _ in range(2):
        unframed.produce(topic, value, b"librdkafka")
    wait_until(lambda: unframed.poll(0.01) and not len(unframed))
    before = [(each.count, each.payload.startswith(XERIAL_HEADER)) for each in compacted.batches()]
    assert before == [(2, True), (2, False)]

    roll(compacted)
    wait_for_offsets(compacted, [1, 3, 4])
    for stored in compacted.batches()[:2]:
        assert (stored.codec, stored.payload[:16]) == ("snappy", XERIAL_HEADER)

    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap_servers,
        auto_offset_reset="earliest",
        consumer_timeout_ms=TIMEOUT_S * 1000,
    )
    assert [(r.offset, r.value) for r in islice(consumer, 2)] == [(1, value), (3, value)]
    consumer.close()
    consumer = confluent_kafka.Consumer(
        address | {"group.id": unique_name("group"), "enable.auto.commit": False}
    )
    consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
    messages = consumer.consume(2, TIMEOUT_S)
    assert [(m.offset(), m.value()) for m in messages] == [(1, value), (3, value)]
    consumer.close()
