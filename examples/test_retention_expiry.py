"""A consumer is down for longer than its topic keeps records. It must notice the gap."""

import pytest
from kafka import KafkaConsumer
from kafka.errors import OffsetOutOfRangeError


def test_a_consumer_that_was_away_too_long_is_told(kafka_cluster):
    kafka_cluster.create_topic("clicks", config={"retention.ms": 24 * 3600 * 1000})
    kafka_cluster.produce("clicks", ["read", "missed"])
    config = kafka_cluster.client_config("kafka-python", "consumer", group_id="analytics")
    config |= {"consumer_timeout_ms": 30_000}
    with KafkaConsumer("clicks", **config) as consumer:
        assert next(consumer).value == b"read"
        consumer.commit()

    kafka_cluster.clock.advance(days=2)
    kafka_cluster.produce("clicks", ["fresh"])

    assert [record.value for record in kafka_cluster.records("clicks")] == [b"fresh"]
    strict = config | {"auto_offset_reset": "none"}  # "earliest" would skip the gap in silence.
    with KafkaConsumer("clicks", **strict) as consumer, pytest.raises(OffsetOutOfRangeError):
        next(consumer)
