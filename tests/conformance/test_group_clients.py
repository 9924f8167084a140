"""Real consumers, unmodified, in groups."""

import subprocess
from contextlib import ExitStack, closing
from itertools import islice

import aiokafka
import confluent_kafka
import kafka
import pytest

from tests.support import wait_until
from tests.support.consumer_groups import ConsumerGroup

TIMEOUT_S = 60


@pytest.fixture
def group(cluster):
    return ConsumerGroup(cluster)


@pytest.fixture
def filled(partition):
    partition.append(b"a", b"b", b"c")
    return partition


@pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")  # From inside the client.
def test_kafka_python_resumes_where_it_committed(bootstrap_servers, group, filled):
    def read(count):
        consumer = kafka.KafkaConsumer(
            filled.topic,
            bootstrap_servers=bootstrap_servers,
            group_id=group.id,
            auto_offset_reset="earliest",
            consumer_timeout_ms=TIMEOUT_S * 1000,
        )
        with closing(consumer):
            return [message.value for message in islice(consumer, count)]

    assert [read(2), read(1)] == [[b"a", b"b"], [b"c"]]
    assert group.offset(filled) == 3


async def test_aiokafka_resumes_where_it_committed(bootstrap_servers, group, filled):
    async def read(count):
        async with aiokafka.AIOKafkaConsumer(
            filled.topic,
            bootstrap_servers=bootstrap_servers,
            group_id=group.id,
            auto_offset_reset="earliest",
        ) as consumer:
            return [(await consumer.getone()).value for _ in range(count)]

    assert [await read(2), await read(1)] == [[b"a", b"b"], [b"c"]]
    assert group.offset(filled) == 3


@pytest.mark.kcat
def test_kcat_resumes_where_it_committed(bootstrap_servers, group, filled):
    def read():
        command = ["kcat", "-b", bootstrap_servers, "-X", "auto.offset.reset=earliest", "-e"]
        command += ["-G", group.id, filled.topic]
        return subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=True).stdout

    assert read() == b"a\nb\nc\n"
    filled.append(b"d")
    assert read() == b"d\n"


class Consumer:
    """A confluent-kafka consumer that remembers which partitions were taken from it."""

    def __init__(self, config, topic):
        self.revoked = []
        self.client = confluent_kafka.Consumer(config)
        self.client.subscribe([topic], on_revoke=lambda _, lost: self.revoked.extend(lost))

    def poll(self):
        self.client.poll(0)
        return sorted(each.partition for each in self.client.assignment())


@pytest.fixture
def start_consumer(cluster, group):
    topic = cluster.create_topic(partitions=4)[0].topic
    config = {
        "bootstrap.servers": cluster.bootstrap_servers,
        "group.id": group.id,
        "fetch.wait.max.ms": 50,
    }
    with ExitStack() as stack:

        def start(settings, by_pattern=False):
            if settings.get("group.protocol") == "consumer":
                group.configure(heartbeat_interval_ms=50, assignment_interval_ms=0)
            else:
                settings = settings | {"heartbeat.interval.ms": 50}
            consumer = Consumer(config | settings, f"^{topic[:-1]}.$" if by_pattern else topic)
            stack.callback(consumer.client.close)
            return consumer

        yield start


def share_evenly(*consumers):
    return wait_until(
        lambda: [consumer.poll() for consumer in consumers],
        lambda shares: (
            sorted(index for share in shares for index in share) == [0, 1, 2, 3]
            and len({len(share) for share in shares}) == 1
        ),
    )


@pytest.mark.parametrize(("strategy", "revoked"), [("range", 4), ("cooperative-sticky", 2)])
def test_confluent_kafka_rebalances(start_consumer, strategy, revoked):
    settings = {"partition.assignment.strategy": strategy}
    share_evenly(first := start_consumer(settings))
    share_evenly(first, second := start_consumer(settings))
    assert len(first.revoked) == revoked

    first.client.close()
    share_evenly(second)


@pytest.mark.parametrize("assignor", ["uniform", "range"])
def test_confluent_kafka_is_assigned_by_the_broker(start_consumer, group, assignor):
    settings = {"group.protocol": "consumer", "group.remote.assignor": assignor}
    share_evenly(first := start_consumer(settings))
    share_evenly(first, second := start_consumer(settings, by_pattern=True))
    assert (len(first.revoked), group.details().assignor_name) == (2, assignor)

    first.client.close()
    share_evenly(second)


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_confluent_kafka_changes_protocol_and_back(start_consumer, group, strategy):
    share_evenly(classic := start_consumer({"partition.assignment.strategy": strategy}))
    share_evenly(classic, newer := start_consumer({"group.protocol": "consumer"}))
    assert group.listed()[0] == "consumer"

    newer.client.close()
    share_evenly(classic)
    assert group.listed()[0] == "classic"


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_confluent_kafka_restarts_a_static_member_without_a_rebalance(start_consumer, protocol):
    def start(instance_id):
        return start_consumer({"group.instance.id": instance_id, "group.protocol": protocol})

    share_evenly(stays := start("a"))
    before = share_evenly(stays, restarts := start("b"))
    stays.revoked.clear()
    restarts.client.close()

    assert share_evenly(stays, start("b")) == before
    assert stays.revoked == []
