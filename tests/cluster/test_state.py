"""Seeding a cluster, reading it, waiting on it, resetting it, and its timeline."""

import random
import re

import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from kafka.partitioner import murmur2 as kafka_python_murmur2

from minikafka import ClusterError, WaitTimeoutError
from minikafka.cluster.seeding import murmur2
from minikafka.cluster.timeline import MAX_EVENTS, MAX_MESSAGE_LENGTH, Timeline
from tests.cluster.support import in_both_modes, values


def test_seeded_records_reach_a_real_consumer(solo, clients):
    solo.produce("orders", ["value", (b"key", None), ("k", "é", {"trace": "7"})])
    assert clients.reader(solo).read(3) == [b"value", None, "é".encode()]
    assert solo.records("orders")[2][:5] == (b"k", "é".encode(), [("trace", b"7")], 0, 2)


def test_keys_are_hashed_as_kafka_python_hashes_them():
    generator = random.Random(0)
    for key in (generator.randbytes(size % 40) for size in range(400)):
        assert murmur2(key) == kafka_python_murmur2(key) & 0xFFFFFFFF


def test_a_seeded_key_goes_where_a_murmur2_producer_puts_it(kafka_cluster, clients):
    kafka_cluster.create_topic("orders", partitions=7)
    keys, writer = list("abcdefghij"), clients.writer(kafka_cluster, partitioner="murmur2")
    kafka_cluster.produce("orders", [(key, "seeded") for key in keys])
    for key in keys:
        writer.client.produce("orders", "sent", key)
    records = kafka_cluster.wait_for_records("orders", 20)
    assert len({(record.key, record.partition) for record in records}) == 10


@pytest.mark.parametrize("records", ["text", {"key": "value"}, [7]])
def test_what_is_not_a_list_of_records_is_refused(solo, records):
    with pytest.raises(TypeError):
        solo.produce("orders", records)


def test_compact_keeps_the_latest_of_each_key(trio):
    trio.create_topic("prices", replication_factor=3, config={"cleanup.policy": "compact"})
    trio.produce("prices", [("tea", "1"), ("jam", "2"), ("tea", "3")])
    trio.compact("prices")
    assert [(each.offset, each.value) for each in trio.records("prices")] == [(1, b"2"), (2, b"3")]
    with pytest.raises(ClusterError, match=r"cleanup\.policy"):
        trio.compact("orders")


def test_lag_falls_as_a_group_commits(solo, clients):
    solo.produce("orders", ["one", "two"])
    reader = clients.reader(solo)
    reader.read(2)
    assert solo.wait_for_assignment("billing", 1).members[0].assignment == {("orders", 0)}
    assert (solo.groups(), solo.lag("billing")) == (["billing"], {("orders", 0): 2})
    reader.commit()
    solo.wait_for_lag("billing")
    assert solo.committed_offsets("billing") == {("orders", 0): 2}


@pytest.mark.parametrize(
    ("wait", "arguments", "seen"),
    [
        ("wait_for_records", ("orders", 2), "2 records in orders; saw 1"),
        ("wait_for_records", ("typo", 1), "saw an error: There is no topic 'typo'"),
        ("wait_for_isr", ("orders", 0, {2}), "saw leader 1, replicas [1], ISR [1]"),
        ("wait_for_leader", ("orders", 5), "saw no such partition"),
        ("wait_for_assignment", ("billing",), "saw no such group"),
        ("wait_for_lag", ("billing", "orders"), "saw {('orders', 0): 1}"),
    ],
)
def test_a_wait_that_times_out_says_what_it_saw(solo, wait, arguments, seen):
    solo.produce("orders", ["one"])
    with pytest.raises(WaitTimeoutError, match=re.escape(seen)):
        getattr(solo, wait)(*arguments, timeout=0.01)


@in_both_modes
def test_reset_forgets_everything(trio, clients):
    addresses = trio.bootstrap_servers
    trio.produce("orders", ["old"])
    reader = clients.reader(trio)
    reader.read(1)
    reader.commit()
    reader.close()
    admin = AdminClient(trio.client_config("confluent-kafka", "admin") | {"log_level": 0})
    tiny = ConfigEntry("message.max.bytes", "1", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("broker", "1", incremental_configs=[tiny])
    admin.incremental_alter_configs([resource])[resource].result(30)
    trio.add_broker()
    trio.faults.fail_requests("Produce", "POLICY_VIOLATION", None)
    trio.broker(2).kill()

    trio.reset()

    assert (trio.partitions(), trio.groups(), trio.faults.active) == ([], [], [])
    assert trio.bootstrap_servers == addresses and "Killing" not in trio.timeline
    trio.create_topic("orders", assignment=[[1, 2, 3]])
    assert clients.writer(trio).send("new") is None
    assert (values(trio), trio.committed_offsets("billing")) == ([b"new"], {})
    assert clients.reader(trio).read(1) == [b"new"]


def test_the_timeline_gives_causes(trio, clients):
    trio.produce("orders", ["one"])
    clients.reader(trio).read(1)
    member = trio.faults.expire_member("billing")
    trio.faults.cut(1, 3)
    clients.writer(trio, acks=1).send("two")
    trio.clock.advance(seconds=60)
    text = str(trio.timeline)
    assert re.search(rf"Group billing rebalances: member {member} .*session", text)
    assert re.search(r"ISR of orders-0 from \[1, 2, 3\] to \[1, 2\]: broker 3 .* 6\d.* s ago", text)
    assert text.index("cut broker 1 <-> broker 3") < text.index("The clock jumps by 0:01:00")


def test_the_timeline_is_bounded_and_printable():
    timeline = Timeline()
    for number in range(MAX_EVENTS + 1):
        timeline.note(f"event {number}")
    timeline.note("\x1b[2J" + "x" * 10 * MAX_MESSAGE_LENGTH)
    events = list(timeline)
    assert (len(events), events[0].message) == (MAX_EVENTS, "event 2")
    assert len(events[-1].message) == MAX_MESSAGE_LENGTH and events[-1].message.isprintable()
