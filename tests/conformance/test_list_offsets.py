"""ListOffsets: the two ends of a log, and lookups by time."""

from dataclasses import replace

import pytest

from tests.support import Error, Record, batch, now_ms, versions, wait_until
from tests.support.partition import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING_UPLOAD,
    LATEST,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    READ_COMMITTED,
)

T = now_ms() - 60_000
NOT_FOUND = (-1, -1)
FIRST_VERSIONS = {
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING_UPLOAD: 11,
}


def at(*timestamps):
    return [Record(b"a", timestamp=timestamp) for timestamp in timestamps]


def found(partition, timestamp, version=None, **fields):
    answer = partition.list_offset(timestamp, version, **fields)
    assert answer.error_code == Error.NONE
    return answer.offset, answer.timestamp


def test_every_version_agrees_without_negotiation(cluster, partition):
    partition.append(*at(T, T + 10))
    for version in versions("ListOffsets"):
        fresh = replace(partition, connection=cluster.connect(partition.leader))
        assert found(fresh, EARLIEST, version) == (0, -1)
        assert found(fresh, LATEST, version) == (2, -1)
        assert found(fresh, T + 1, version) == (1, T + 10)


@pytest.mark.parametrize(
    ("timestamp", "when_empty", "when_written"),
    [
        (LATEST, (0, -1, 0), (3, -1, 0)),
        (EARLIEST, (0, -1, 0), (0, -1, 0)),
        (MAX_TIMESTAMP, (-1, -1, -1), (1, T + 20, 0)),
        (EARLIEST_LOCAL, (0, -1, 0), (0, -1, 0)),
        (LATEST_TIERED, (-1, -1, -1), (-1, -1, -1)),
        (EARLIEST_PENDING_UPLOAD, (-1, -1, -1), (-1, -1, -1)),
        (0, (-1, -1, -1), (0, T, 0)),
    ],
)
def test_each_question_gives_offset_time_and_epoch(partition, timestamp, when_empty, when_written):
    def ask():
        return *found(partition, timestamp), partition.list_offset(timestamp).leader_epoch

    assert ask() == when_empty
    partition.append(*at(T, T + 20, T + 10))
    assert ask() == when_written


@pytest.mark.parametrize(("timestamp", "first_version"), FIRST_VERSIONS.items())
def test_a_special_timestamp_needs_the_version_that_added_it(partition, timestamp, first_version):
    assert partition.list_offset(timestamp, first_version).error_code == Error.NONE
    too_old = partition.list_offset(timestamp, first_version - 1)
    assert (too_old.error_code, too_old.offset) == (Error.UNSUPPORTED_VERSION, -1)


def test_other_negative_timestamps_are_refused(partition):
    assert partition.list_offset(-7).error_code == Error.UNSUPPORTED_VERSION


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_time_lookups_see_inside_batches(partition, codec):
    partition.append(*at(T, T + 10, T + 20), codec=codec)
    answers = [found(partition, T + delta) for delta in (-1, 5, 20, 21)]
    assert answers == [(0, T), (1, T + 10), (2, T + 20), NOT_FOUND]


def test_the_lowest_offset_wins_when_times_are_out_of_order(partition):
    partition.append(*at(T, T + 30))
    partition.append(*at(T + 10, T + 40, T + 40))
    partition.append(*at(T + 40))

    assert found(partition, T + 10) == (1, T + 30)
    assert found(partition, T + 31) == found(partition, MAX_TIMESTAMP) == (3, T + 40)


def test_time_lookups_cross_segments(cluster):
    partition = cluster.create_partition({"segment.bytes": 2**20})
    for offset in range(8):
        partition.append(Record(bytes(300_000), timestamp=T + 10 * offset))

    for offset in range(8):
        assert found(partition, T + 10 * offset - 5) == (offset, T + 10 * offset)
    assert found(partition, MAX_TIMESTAMP) == (7, T + 70)


def test_with_log_append_time_lookups_use_the_brokers_clock(cluster):
    partition = cluster.create_partition({"message.timestamp.type": "LogAppendTime"})
    appended_ms = partition.produce(batch(*at(1, 2))).log_append_time_ms
    assert found(partition, 2) == found(partition, MAX_TIMESTAMP) == (0, appended_ms)


def test_without_transactions_read_committed_ends_at_the_high_watermark(partition):
    partition.append(b"a", b"b")
    assert found(partition, LATEST, isolation_level=READ_COMMITTED) == (2, -1)


def test_an_unknown_partition_is_refused(partition):
    answer = replace(partition, index=1).list_offset(LATEST)
    assert (answer.error_code, answer.offset) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)


@pytest.mark.parametrize("replication_factor", [1, 3])
def test_only_the_leader_answers_a_consumer(cluster, replication_factor):
    other = cluster.at_other_broker(cluster.create_partition(replication_factor=replication_factor))
    assert other.list_offset(LATEST).error_code == Error.NOT_LEADER_OR_FOLLOWER


def test_a_follower_answers_the_debugging_replica_id(cluster, replicated_partition):
    replicated_partition.append(b"a")
    follower = cluster.at_other_broker(replicated_partition)
    wait_until(lambda: follower.list_offset(LATEST, replica_id=-2), lambda seen: seen.offset == 1)


def test_a_partition_named_twice_is_refused(partition):
    wanted = [{"partition_index": 0, "timestamp": timestamp} for timestamp in (LATEST, EARLIEST)]
    topics = [{"name": partition.topic, "partitions": wanted}]

    response = partition.connection.call("ListOffsets", replica_id=-1, topics=topics)

    assert [a.error_code for a in response.topics[0].partitions] == [Error.INVALID_REQUEST]
