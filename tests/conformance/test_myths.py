"""What is often said of Kafka, and is false. docs/tour/myths.md has the whole list."""

from contextlib import closing

import kafka

from tests.support import Error, wait_until
from tests.support.batches import Record
from tests.support.groups import Group
from tests.support.partition import only


def test_reading_commits_nothing_and_committing_deletes_nothing(cluster, partition):
    group = Group(cluster)
    partition.append(b"a", b"b")
    assert group.commit(partition, 0) == Error.NONE

    assert partition.values() == [b"a", b"b"]
    assert group.offset(partition) == 0

    assert group.commit(partition, 2) == Error.NONE
    assert partition.values() == [b"a", b"b"]


def test_the_beginning_is_the_log_start_whatever_is_committed(
    bootstrap_servers, cluster, partition
):
    group = Group(cluster)
    partition.append(b"deleted", b"first", b"last")
    assert group.commit(partition, 3) == Error.NONE
    assert partition.delete_records(1).error_code == Error.NONE
    assigned = kafka.TopicPartition(partition.topic, partition.index)

    consumer = kafka.KafkaConsumer(
        bootstrap_servers=bootstrap_servers, group_id=group.id, enable_auto_commit=False
    )
    with closing(consumer):
        consumer.assign([assigned])
        assert consumer.position(assigned) == 3
        consumer.seek_to_beginning(assigned)
        assert consumer.position(assigned) == 1


def test_a_negative_timestamp_does_not_stop_a_commit(cluster, partition):
    group = Group(cluster)
    partition.append(Record(b"from before 1970", timestamp=-5))
    assert only(partition.records()).timestamp == -5

    assert group.commit(partition, 1) == Error.NONE
    assert group.offset(partition) == 1


def test_added_partitions_start_empty_and_old_records_stay(cluster, partition):
    values = [b"%d" % number for number in range(20)]
    partition.append(*(Record(value, key=value) for value in values))

    topics = [{"name": partition.topic, "count": 3, "assignments": None}]
    response = cluster.call("CreatePartitions", topics=topics, timeout_ms=20_000)
    assert only(response.results).error_code == Error.NONE

    grown = wait_until(lambda: cluster.wait_for_topic(partition.topic), lambda all_: len(all_) == 3)
    assert [each.values() for each in grown] == [values, [], []]
