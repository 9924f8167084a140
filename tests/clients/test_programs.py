"""Clients in other languages, with their default settings wherever the job allows.

Each has a small program, run as `PROGRAM BOOTSTRAP_SERVERS COMMAND ...`:

    produce TOPIC CODEC VALUE...  Write each value, with itself as the key.
    consume TOPIC GROUP           Print committed values until standard input ends, then leave.
    copy SOURCE TARGET GROUP      Copy one record and commit its offset in a transaction, twice:
                                  abort the first, commit the second.

Those of Java and franz-go speak the consumer protocol if GROUP_PROTOCOL is `consumer`.
"""

import subprocess
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support import CODECS, unique_name, waiting
from tests.support.consumer_groups import ConsumerGroup
from tests.support.groups import Group
from tests.support.transactions import CONTROL, is_commit, read_committed

pytestmark = [pytest.mark.clients, pytest.mark.timeout(600)]  # The first test also builds.

wait_until = partial(waiting.wait_until, timeout_s=120)  # A busy machine starts a JVM slowly.


@pytest.fixture(params=["franz-go", "sarama", "java", "kafkajs"])
def client(request):
    return request.param


@pytest.fixture
def program(programs, client, bootstrap_servers):
    return [*programs(client), bootstrap_servers]


@pytest.fixture
def member(program, tmp_path):
    """Runs a consumer for a block, and gives a function that lists what it has printed."""

    @contextmanager
    def start(topic, group):
        output = tmp_path / unique_name("member")
        command = [*program, "consume", topic, group.id]
        with output.open("wb") as file:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file)
        try:
            yield lambda: sorted(output.read_text().split())
            process.stdin.close()
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()

    return start


def run(*command):
    subprocess.run(command, check=True, timeout=120)


def test_every_codec_is_stored_as_sent_and_read_back(client, program, member, cluster):
    partition = cluster.create_partition(replication_factor=3)
    codecs = ["gzip"] if client == "kafkajs" else CODECS[1:]  # The others are plugins there.
    values = [codec * 200 for codec in codecs]
    for codec, value in zip(codecs, values, strict=True):
        run(*program, "produce", partition.topic, codec, value)

    with member(partition.topic, Group(cluster)) as printed:
        wait_until(printed, lambda seen: seen == sorted(values))
    assert [stored.codec for stored in partition.batches()] == list(codecs)


def test_members_share_a_topic_and_a_successor_resumes(program, member, cluster):
    topic = cluster.create_topic(partitions=4, replication_factor=3)[0].topic
    group = Group(cluster)

    def produce(prefix):
        values = [f"{prefix}{number:02}" for number in range(40)]
        run(*program, "produce", topic, "gzip", *values)
        return values

    def is_shared(seen):
        """Only a member with partitions has the topic's name in its assignment."""
        owners = [each for each in seen.members if topic.encode() in each.member_assignment]
        return seen.group_state == "Stable" and len(owners) == 2

    def committed():
        offsets = [p.committed_offset for t in group.fetch(None).topics for p in t.partitions]
        return sum(offsets)

    early = produce("a")
    with member(topic, group) as first:
        wait_until(first, lambda seen: seen == early)
        wait_until(committed, lambda total: total == len(early))
        with member(topic, group) as second:
            wait_until(group.describe, is_shared)
            late = produce("b")
            wait_until(lambda: sorted(first() + second()), lambda seen: seen == early + late)
            assert second() and first() != early
    group.wait_for("Empty")
    assert committed() == len(early + late)

    last = produce("c")
    with member(topic, group) as successor:
        assert wait_until(successor, lambda seen: set(last) <= set(seen)) == last


def test_only_a_committed_transaction_is_read(program, member, cluster):
    source, target = (cluster.create_partition(replication_factor=3) for _ in range(2))
    group = Group(cluster)
    source.append(b"copied")

    run(*program, "copy", source.topic, target.topic, group.id)

    wait_until(target.end_offset, lambda offset: offset == 4)
    markers = [stored for stored in target.batches() if stored.attributes & CONTROL]
    assert [is_commit(marker) for marker in markers] == [False, True]
    assert read_committed(target) == [b"copied"]
    wait_until(lambda: group.offset(source), lambda offset: offset == 1)
    target.append(b"last")
    with member(target.topic, Group(cluster)) as printed:
        assert wait_until(printed, lambda seen: "last" in seen) == ["copied", "last"]


@pytest.mark.parametrize("client", ["franz-go", "java"])
@pytest.mark.parametrize("first_protocol", ["consumer", "classic"])
def test_a_member_of_the_consumer_protocol_comes_and_goes_and_nothing_is_read_twice(
    member, cluster, monkeypatch, first_protocol
):
    topic = cluster.create_topic(partitions=4, replication_factor=3)
    group = ConsumerGroup(cluster).configure(heartbeat_interval_ms=200)
    written = []

    def write_and_read(prefix, *members):
        for partition in topic:
            written.append(f"{prefix}{partition.index}")
            partition.append(written[-1].encode())
        wait_until(lambda: sorted(v for each in members for v in each()), written.__eq__)

    def committed():
        return sum(group.offset(partition) for partition in topic)

    monkeypatch.setenv("GROUP_PROTOCOL", first_protocol)
    with member(topic[0].topic, group) as first:
        write_and_read("a", first)
        wait_until(committed, lambda total: total == len(written))
        monkeypatch.setenv("GROUP_PROTOCOL", "consumer")
        with member(topic[0].topic, group) as second:
            wait_until(group.details, lambda g: (g.group_state, len(g.members)) == ("Stable", 2))
            write_and_read("b", first, second)
            assert len(second()) == 2
        write_and_read("c", first, second)
    wait_until(group.listed, lambda seen: seen == (first_protocol, "Empty"))
    assert committed() == len(written)


@pytest.mark.parametrize("client", ["franz-go", "java"])
def test_a_transaction_commits_offsets_under_the_consumer_protocol(program, cluster, monkeypatch):
    source, target = (cluster.create_partition(replication_factor=3) for _ in range(2))
    group = ConsumerGroup(cluster)
    source.append(b"copied")
    monkeypatch.setenv("GROUP_PROTOCOL", "consumer")

    run(*program, "copy", source.topic, target.topic, group.id)

    wait_until(lambda: group.offset(source), lambda offset: offset == 1)
    wait_until(lambda: read_committed(target), lambda values: values == [b"copied"])
    assert group.listed()[0] == "consumer"
