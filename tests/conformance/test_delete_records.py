"""DeleteRecords moves a partition's start, on every replica."""

from dataclasses import replace

import pytest

from tests.support import Error, Record, now_ms, unique_name, versions
from tests.support.partition import EARLIEST, only

HIGH_WATERMARK = -1
DEBUGGING_REPLICA = -2  # May ask a follower.


def outcome(partition, offset, version=None):
    result = partition.delete_records(offset, version)
    return result.error_code, result.low_watermark


@pytest.mark.parametrize("version", versions("DeleteRecords"))
def test_records_below_the_offset_can_no_longer_be_fetched(partition, version):
    partition.append(b"a", b"b")
    partition.append(b"c")
    assert outcome(partition, 2, version) == (Error.NONE, 2)
    assert partition.values() == [b"c"]
    assert partition.fetch(1).error_code == Error.OFFSET_OUT_OF_RANGE
    assert partition.fetch(2).log_start_offset == 2


def test_the_start_may_fall_inside_a_batch(partition):
    partition.append(*(Record(b"", timestamp=now_ms() - age_ms) for age_ms in (300, 200, 100)))
    assert outcome(partition, 1) == (Error.NONE, 1)
    assert partition.list_offset(EARLIEST).offset == 1
    assert partition.list_offset(0).offset == 1


def test_minus_one_deletes_everything_and_offsets_go_on(partition):
    partition.append(b"a", b"b")
    assert outcome(partition, HIGH_WATERMARK) == (Error.NONE, 2)
    assert partition.values() == []
    assert partition.append(b"c") == 2


def test_the_start_never_moves_back(partition):
    partition.append(b"a", b"b")
    outcome(partition, 2)
    assert outcome(partition, 1) == (Error.NONE, 2)


@pytest.mark.parametrize("offset", [2, -2])
def test_an_offset_outside_the_log_is_refused(partition, offset):
    partition.append(b"a")
    assert outcome(partition, offset) == (Error.OFFSET_OUT_OF_RANGE, -1)
    assert partition.values() == [b"a"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("compact", (Error.POLICY_VIOLATION, -1)), ("compact,delete", (Error.NONE, 1))],
)
def test_a_compacted_topic_must_also_allow_deletion(cluster, policy, expected):
    partition = cluster.create_partition({"cleanup.policy": policy})
    partition.append(Record(b"value", b"key"))
    assert outcome(partition, 1) == expected


def test_only_the_leader_of_a_known_partition_deletes(cluster, replicated_partition):
    follower = cluster.at_other_broker(replicated_partition)
    assert outcome(follower, 0) == (Error.NOT_LEADER_OR_FOLLOWER, -1)
    for unknown in replace(follower, index=1), replace(follower, topic=unique_name()):
        assert outcome(unknown, 0) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)


def test_an_internal_topic_is_refused(cluster):
    cluster.find_coordinator(unique_name("group"))
    offsets = cluster.wait_for_topic("__consumer_offsets")[0]
    assert outcome(offsets, 0) == (Error.INVALID_TOPIC_EXCEPTION, -1)


def test_the_answer_waits_for_every_replica(cluster, replicated_partition):
    replicated_partition.append(b"a", b"b", b"c")
    assert outcome(replicated_partition, 2) == (Error.NONE, 2)
    for broker_id in replicated_partition.replicas:
        replica = replace(replicated_partition, connection=cluster.broker(broker_id))
        assert replica.list_offset(EARLIEST, replica_id=DEBUGGING_REPLICA).offset == 2


def test_each_partition_of_a_request_has_its_own_outcome(cluster):
    first, second = cluster.create_partitions_on_one_broker(2)
    first.append(b"a")
    wanted = [{"partition_index": each.index, "offset": 1} for each in (first, second)]
    topics = [{"name": first.topic, "partitions": wanted}]
    response = first.connection.call("DeleteRecords", topics=topics, timeout_ms=10_000)
    codes = {each.partition_index: each.error_code for each in only(response.topics).partitions}
    assert codes == {0: Error.NONE, 1: Error.OFFSET_OUT_OF_RANGE}
