"""Retention drops whole segments from the front. Old timestamps stand in for waiting."""

from dataclasses import replace

from tests.support import Error, Record, now_ms, wait_until
from tests.support.partition import EARLIEST

HOUR_MS = 3_600_000
DEBUGGING_REPLICA = -2  # May ask a follower.
BY_TIME = {"retention.ms": HOUR_MS, "segment.ms": 60_000}


def aged(value, hours, key=None):
    return Record(value, key, timestamp=now_ms() - hours * HOUR_MS)


def wait_for_start(partition, offset):
    wait_until(
        lambda: partition.list_offset(EARLIEST, replica_id=DEBUGGING_REPLICA).offset,
        lambda start: start == offset,
    )


def test_expired_segments_go_and_newer_ones_stay(cluster):
    partition = cluster.create_partition(BY_TIME)
    for value, hours in (b"oldest", 3), (b"old", 2), (b"new", 0):
        partition.append(aged(value, hours))
    wait_for_start(partition, 2)
    assert partition.values() == [b"new"]
    assert partition.fetch(0).error_code == Error.OFFSET_OUT_OF_RANGE


def test_an_expired_active_segment_goes_too_and_offsets_go_on(cluster):
    partition = cluster.create_partition(BY_TIME)
    partition.append(aged(b"a", 2), aged(b"b", 2))
    wait_for_start(partition, 2)
    assert partition.end_offset() == 2
    assert partition.append(b"c") == 2


def test_retention_by_size_leaves_at_least_retention_bytes(cluster):
    partition = cluster.create_partition({"segment.bytes": 1 << 20, "retention.bytes": 1_000_000})
    for _ in range(4):
        partition.append(bytes(600_000))
    wait_for_start(partition, 2)
    assert len(partition.values()) == 2


def test_retention_applies_only_where_the_settings_ask_for_it(cluster):
    changes = [
        {"cleanup.policy": "compact"},
        {"retention.ms": -1},
        {"cleanup.policy": "compact,delete"},
    ]
    assignments = [[cluster.broker_ids[0]]]
    *spared, expiring = [
        cluster.create_topic(assignments=assignments, config=BY_TIME | change)[0]
        for change in changes
    ]
    for partition in spared:
        partition.append(aged(b"old", 2, b"key"))
    for end_offset in 1, 2:  # By the second time, one whole check has seen the others.
        expiring.append(aged(b"old", 2, b"key"))
        wait_for_start(expiring, end_offset)
    assert [partition.values() for partition in spared] == [[b"old"], [b"old"]]


def test_every_replica_drops_expired_records(cluster):
    partition = cluster.create_partition(BY_TIME, replication_factor=3)
    partition.append(aged(b"old", 2))
    partition.append(b"new")
    for broker_id in partition.replicas:
        wait_for_start(replace(partition, connection=cluster.broker(broker_id)), 1)
