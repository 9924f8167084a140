import pytest

from minikafka.config import BrokerConfig, ConfigError, validate_topic_config


@pytest.mark.parametrize(
    ("broker", "attribute", "expected"),
    [
        ({}, "retention_ms", 604_800_000),
        ({"log.retention.hours": 2}, "retention_ms", 7_200_000),
        ({"log.retention.hours": 2, "log.retention.minutes": 3}, "retention_ms", 180_000),
        ({"log.retention.ms": 4, "log.retention.minutes": 3}, "retention_ms", 4),
        ({"log.retention.hours": -1}, "retention_ms", -1),
        ({"log.roll.hours": 1}, "segment_ms", 3_600_000),
        ({"log.flush.scheduler.interval.ms": 50}, "flush_ms", 50),
        ({"message.max.bytes": 10}, "max_message_bytes", 10),
        ({"log.cleaner.min.cleanable.ratio": 0.00001}, "min_cleanable_dirty_ratio", 0.00001),
    ],
)
def test_a_topic_inherits_from_the_broker(broker, attribute, expected):
    assert getattr(BrokerConfig(broker).for_topic({}), attribute) == expected


def test_overrides_win_and_touch_no_other_topic():
    broker = BrokerConfig({"log.retention.ms": 5})
    topic = broker.for_topic({"retention.ms": "7", "internal.segment.bytes": "100"})
    assert (topic.retention_ms, topic.segment_bytes) == (7, 100)
    assert broker.for_topic({"flush.ms": "1"}).retention_ms == 5


@pytest.mark.parametrize(
    ("policy", "compact", "delete"),
    [
        ("delete", False, True),
        ("compact", True, False),
        ("compact, delete", True, True),
        ("", False, False),
    ],
)
def test_the_cleanup_policy_is_a_set(policy, compact, delete):
    topic = BrokerConfig({}).for_topic({"cleanup.policy": policy})
    assert (topic.compact, topic.delete) == (compact, delete)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"retention.mss": "1"}, "did you mean retention.ms"),
        ({"segment.bytes": "1000"}, "from 1048576"),
        ({"cleanup.policy": "compact,"}, "list of compact, delete"),
        ({"compression.type": "GZIP"}, "one of"),
        ({"min.cleanable.dirty.ratio": "0,5"}, "a number from 0.0 to 1.0"),
        ({"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"}, "must not exceed"),
        ({"leader.replication.throttled.replicas": "0:1,*"}, "PARTITION:BROKER"),
        ({"remote.storage.enable": "true"}, "tiered storage"),
    ],
)
def test_a_bad_override_is_refused(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        validate_topic_config(overrides)
