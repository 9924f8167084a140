"""A consumer loses its partition between reading a batch and committing it."""

import pytest
from kafka import KafkaConsumer
from kafka.errors import CommitFailedError


def test_an_uncommitted_batch_goes_to_the_next_owner(kafka_cluster):
    kafka_cluster.create_topic("invoices")
    kafka_cluster.produce("invoices", ["a", "b", "c"])
    config = kafka_cluster.client_config("kafka-python", "consumer", group_id="billing")
    config |= {"enable_auto_commit": False, "consumer_timeout_ms": 30_000}

    with KafkaConsumer("invoices", **config) as first:
        billed = [next(first).value, next(first).value]
        kafka_cluster.faults.expire_member("billing")  # As after a long garbage collection.
        with pytest.raises(CommitFailedError):
            first.commit()

    with KafkaConsumer("invoices", **config) as second:
        billed += [next(second).value for _ in range(3)]
        second.commit()

    assert billed == [b"a", b"b", b"a", b"b", b"c"]  # So billing has to be idempotent.
    assert kafka_cluster.lag("billing") == {("invoices", 0): 0}
