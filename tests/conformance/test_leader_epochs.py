"""Leader epochs: OffsetForLeaderEpoch, fencing, and fetches from a log that has diverged."""

from dataclasses import replace

import pytest

from tests.support import Error, unique_name, versions, wait_until
from tests.support.partition import EARLIEST, LATEST, only

UNDEFINED = (-1, -1)


@pytest.fixture
def moved(cluster):
    """A partition with two records from epoch 0, and a third from the leader that took over."""
    before = cluster.create_partition(replication_factor=2)
    before.append(b"a", b"b")
    heir = before.replicas[1]
    topics = [{"name": before.topic, "partitions": [{"partition_index": 0, "replicas": [heir]}]}]
    cluster.call("AlterPartitionReassignments", topics=topics)
    for broker_id in cluster.broker_ids:
        wait_until(
            lambda broker_id=broker_id: cluster.describe_topic(before.topic, broker_id),
            lambda topic: topic.partitions[0].replica_nodes == [heir],
        )
    (after,) = cluster.wait_for_topic(before.topic)
    assert (after.leader, after.leader_epoch) == (heir, 1)
    after.append(b"c")
    return after


def end_of_epoch(partition, epoch, version=None, current_leader_epoch=-1):
    wanted = {
        "partition": partition.index,
        "leader_epoch": epoch,
        "current_leader_epoch": current_leader_epoch,
    }
    topics = [{"topic": partition.topic, "partitions": [wanted]}]
    response = partition.connection.call(
        "OffsetForLeaderEpoch", version, replica_id=-1, topics=topics
    )
    answer = only(only(response.topics).partitions)
    return answer.error_code, (answer.leader_epoch, answer.end_offset)


@pytest.mark.parametrize("version", versions("OffsetForLeaderEpoch"))
def test_the_current_epoch_ends_at_the_end_of_the_log(partition, version):
    assert end_of_epoch(partition, 0, version) == (Error.NONE, (0, 0))
    partition.append(b"a", b"b")
    assert end_of_epoch(partition, 0, version) == (Error.NONE, (0, 2))


@pytest.mark.parametrize("epoch", [-1, 1])
def test_no_epoch_or_a_future_one_has_no_end(partition, epoch):
    partition.append(b"a")
    assert end_of_epoch(partition, epoch) == (Error.NONE, UNDEFINED)


@pytest.mark.parametrize("change", [{"index": 1}, {"topic": unique_name()}])
def test_an_unknown_partition_has_no_epochs(partition, change):
    missing = replace(partition, **change)
    assert end_of_epoch(missing, 0) == (Error.UNKNOWN_TOPIC_OR_PARTITION, UNDEFINED)


@pytest.mark.parametrize("replication_factor", [1, 3])
def test_only_the_leader_says_where_an_epoch_ends(cluster, replication_factor):
    other = cluster.at_other_broker(cluster.create_partition(replication_factor=replication_factor))
    assert end_of_epoch(other, 0) == (Error.NOT_LEADER_OR_FOLLOWER, UNDEFINED)


def errors_of_each_read(partition, current_leader_epoch):
    fields = {"current_leader_epoch": current_leader_epoch}
    return {
        partition.fetch(partition_fields=fields).error_code,
        partition.list_offset(LATEST, **fields).error_code,
        end_of_epoch(partition, 0, **fields)[0],
    }


def test_a_reader_from_a_later_epoch_is_ahead_of_the_broker(partition):
    assert errors_of_each_read(partition, 0) == {Error.NONE}
    assert errors_of_each_read(partition, 1) == {Error.UNKNOWN_LEADER_EPOCH}


def test_a_reader_from_an_earlier_epoch_is_fenced_and_told_the_leader(moved):
    assert errors_of_each_read(moved, 0) == {Error.FENCED_LEADER_EPOCH}
    assert errors_of_each_read(moved, 1) == errors_of_each_read(moved, -1) == {Error.NONE}
    answer = moved.fetch(partition_fields={"current_leader_epoch": 0})
    assert vars(answer.current_leader) == {"leader_id": moved.leader, "leader_epoch": 1}


def test_an_earlier_epoch_ends_where_the_next_begins(moved):
    assert [stored.leader_epoch for stored in moved.batches()] == [0, 1]
    assert end_of_epoch(moved, 0) == (Error.NONE, (0, 2))
    assert end_of_epoch(moved, 1) == (Error.NONE, (1, 3))
    assert [moved.list_offset(end).leader_epoch for end in (EARLIEST, LATEST)] == [0, 1]
    answer = moved.fetch(3, partition_fields={"last_fetched_epoch": 0})
    assert (answer.records, vars(answer.diverging_epoch)) == (b"", {"epoch": 0, "end_offset": 2})


def test_a_fetch_past_the_end_of_its_last_epoch_is_told_where_it_diverged(partition):
    partition.append(b"a", b"b")

    answer = partition.fetch(5, max_wait_ms=600_000, partition_fields={"last_fetched_epoch": 0})

    assert (answer.error_code, answer.records, answer.high_watermark) == (Error.NONE, b"", 2)
    assert vars(answer.diverging_epoch) == {"epoch": 0, "end_offset": 2}


def test_a_fetch_within_its_last_epoch_has_not_diverged(partition):
    partition.append(b"a", b"b")
    answer = partition.fetch(1, partition_fields={"last_fetched_epoch": 0})
    assert answer.records
    assert answer.diverging_epoch.epoch == -1


def test_a_last_epoch_that_the_leader_never_saw_is_out_of_range(partition):
    partition.append(b"a")
    answer = partition.fetch(1, partition_fields={"last_fetched_epoch": 1})
    assert answer.error_code == Error.OFFSET_OUT_OF_RANGE
