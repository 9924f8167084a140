"""The broker stores a payment, and its answer is lost. What does the producer's retry do?"""

import pytest
from kafka import KafkaProducer


@pytest.mark.parametrize(("idempotent", "copies"), [(False, 2), (True, 1)])
def test_a_retry_duplicates_without_idempotence(kafka_cluster, idempotent, copies):
    kafka_cluster.create_topic("payments")
    config = kafka_cluster.client_config("kafka-python", "producer")

    with (
        KafkaProducer(**config, enable_idempotence=idempotent, retries=5) as producer,
        kafka_cluster.faults.lose_replies("Produce"),
    ):
        producer.send("payments", b"pay 10").get(timeout=30)

    assert [record.value for record in kafka_cluster.records("payments")] == [b"pay 10"] * copies
