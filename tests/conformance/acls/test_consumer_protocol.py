"""A group of the consumer protocol gives nobody a topic that they may not describe."""

from tests.support import wait_until
from tests.support.acls import DESCRIBE, GROUP, READ, TOPIC, allow
from tests.support.consumer_groups import ConsumerGroup, all_of
from tests.support.messages import Error


def test_a_pattern_matches_only_describable_topics(user, grant, pair):
    mine, theirs = pair
    grant(allow(READ, GROUP, "*"), allow(DESCRIBE, TOPIC, mine.topic))
    consumer = ConsumerGroup(user).consumer(subscribed_topic_regex=f"{mine.topic}|{theirs.topic}")
    wait_until(consumer.heartbeat, lambda _: consumer.owned)
    assert consumer.owned == all_of([mine])


def test_a_group_with_a_forbidden_topic_is_not_described(cluster, user, grant, partition):
    group = ConsumerGroup(cluster)
    consumer = group.consumer([partition])
    group.settle(consumer, until=lambda: consumer.owned)
    grant(allow(DESCRIBE, GROUP, group.id))
    described = ConsumerGroup(user, group.id).details()
    assert (described.error_code, described.members) == (Error.TOPIC_AUTHORIZATION_FAILED, [])
    grant(allow(DESCRIBE, GROUP, group.id), allow(DESCRIBE, TOPIC, partition.topic))
    described = ConsumerGroup(user, group.id).details(include_authorized_operations=True)
    assert (len(described.members), described.authorized_operations) == (1, 1 << DESCRIBE)
