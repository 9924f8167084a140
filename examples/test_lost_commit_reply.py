"""The coordinator stores a commit, and its answer is lost. Nothing must be read twice."""

from kafka import KafkaConsumer


def test_a_commit_whose_reply_is_lost_still_counts(kafka_cluster):
    kafka_cluster.create_topic("emails")
    kafka_cluster.produce("emails", ["first", "second"])
    config = kafka_cluster.client_config("kafka-python", "consumer", group_id="mailer")
    config |= {"enable_auto_commit": False, "consumer_timeout_ms": 30_000}

    with KafkaConsumer("emails", **config) as consumer:
        assert next(consumer).value == b"first"
        with (
            kafka_cluster.faults.record_requests("OffsetCommit") as commits,
            kafka_cluster.faults.lose_replies("OffsetCommit"),
        ):
            consumer.commit()

    assert commits.fired == 2  # The client sent it again.
    assert kafka_cluster.committed_offsets("mailer") == {("emails", 0): 1}
    with KafkaConsumer("emails", **config) as successor:
        assert next(successor).value == b"second"
