"""The leader crashes in the middle of a stream of orders. None is lost, repeated or reordered."""

import pytest
from kafka import KafkaProducer


@pytest.mark.minikafka(brokers=3, config={"min.insync.replicas": 2})
def test_orders_survive_a_leader_crash(kafka_cluster):
    kafka_cluster.create_topic("orders", replication_factor=3)
    leader = kafka_cluster.broker(kafka_cluster.leader("orders"))
    config = kafka_cluster.client_config("kafka-python", "producer")
    orders = [b"order %d" % number for number in range(100)]

    with KafkaProducer(**config, acks="all", enable_idempotence=True) as producer:
        for order in orders[:50]:
            producer.send("orders", order)
        kafka_cluster.wait_for_records("orders", 1)
        with leader.kill():  # It starts again at the end of the block.
            for order in orders[50:]:
                producer.send("orders", order)
            producer.flush(timeout=30)

    kafka_cluster.wait_for_isr("orders")
    assert kafka_cluster.leader("orders") != leader.id
    assert [record.value for record in kafka_cluster.records("orders")] == orders
