"""Real transactional producers commit, abort and send offsets, and real consumers agree."""

import aiokafka
import confluent_kafka
import kafka
import pytest
from kafka.structs import OffsetAndMetadata

from tests.support import unique_name

TIMEOUT_S = 60
SCRIPT = [(b"first", True), (b"aborted", False), (b"last", True)]
COMMITTED = [b"first", b"last"]


def test_confluent_kafka(bootstrap_servers, replicated_partition):
    topic, common = replicated_partition.topic, {"bootstrap.servers": bootstrap_servers}
    producer = confluent_kafka.Producer(common | {"transactional.id": unique_name()})
    consumer = confluent_kafka.Consumer(common | {"group.id": unique_name()})
    producer.init_transactions(TIMEOUT_S)
    for offset, (value, commit) in enumerate(SCRIPT):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(TIMEOUT_S)
        position = [confluent_kafka.TopicPartition(topic, 0, offset)]
        producer.send_offsets_to_transaction(position, consumer.consumer_group_metadata())
        (producer.commit_transaction if commit else producer.abort_transaction)(TIMEOUT_S)
        assert consumer.committed(position, TIMEOUT_S)[0].offset == (offset if commit else 0)

    consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
    assert [message.value() for message in consumer.consume(2, TIMEOUT_S)] == COMMITTED
    consumer.close()


def test_confluent_kafka_learns_that_it_is_fenced(bootstrap_servers, partition):
    settings = {"bootstrap.servers": bootstrap_servers, "transactional.id": unique_name()}
    zombie, successor = confluent_kafka.Producer(settings), confluent_kafka.Producer(settings)
    zombie.init_transactions(TIMEOUT_S)
    zombie.begin_transaction()
    zombie.produce(partition.topic, b"zombie")
    zombie.flush(TIMEOUT_S)
    successor.init_transactions(TIMEOUT_S)
    with pytest.raises(confluent_kafka.KafkaException, match="FENCED"):
        zombie.commit_transaction(TIMEOUT_S)


def test_kafka_python(bootstrap_servers, replicated_partition):
    where, group = kafka.TopicPartition(replicated_partition.topic, 0), unique_name()
    producer = kafka.KafkaProducer(
        bootstrap_servers=bootstrap_servers, transactional_id=unique_name()
    )
    producer.init_transactions()
    for offset, (value, commit) in enumerate(SCRIPT):
        producer.begin_transaction()
        producer.send(where.topic, value).get(TIMEOUT_S)
        producer.send_offsets_to_transaction({where: OffsetAndMetadata(offset, "", -1)}, group)
        (producer.commit_transaction if commit else producer.abort_transaction)()
    producer.close()

    consumer = kafka.KafkaConsumer(
        bootstrap_servers=bootstrap_servers,
        group_id=group,
        isolation_level="read_committed",
        enable_auto_commit=False,
    )
    consumer.assign([where])
    consumer.seek(where, 0)
    assert [next(consumer).value for _ in COMMITTED] == COMMITTED
    assert consumer.committed(where) == 2
    consumer.close()


async def test_aiokafka(bootstrap_servers, replicated_partition):
    where, group = aiokafka.TopicPartition(replicated_partition.topic, 0), unique_name()
    common = {"bootstrap_servers": bootstrap_servers}
    async with aiokafka.AIOKafkaProducer(transactional_id=unique_name(), **common) as producer:
        for value, commit in SCRIPT:
            await producer.begin_transaction()
            await producer.send_and_wait(where.topic, value)
            await producer.send_offsets_to_transaction({where: 1}, group)
            await (producer.commit_transaction if commit else producer.abort_transaction)()

    async with aiokafka.AIOKafkaConsumer(
        where.topic, isolation_level="read_committed", auto_offset_reset="earliest", **common
    ) as consumer:
        assert [(await consumer.getone()).value for _ in COMMITTED] == COMMITTED
