"""Offsets and administration in groups of the consumer protocol."""

import pytest

from tests.support import Error
from tests.support.consumer_groups import STATIC_LEAVE, ConsumerGroup
from tests.support.groups import Transaction, partition_result
from tests.support.partition import only


@pytest.fixture
def group(cluster):
    return ConsumerGroup(cluster).configure(assignment_interval_ms=0)


@pytest.fixture
def topic(cluster):
    return cluster.create_topic(partitions=2)


def split(group, topic):
    """Two members with a partition each. The first has held its own since epoch 2."""
    first, second = group.consumer(topic), group.consumer(topic)
    group.settle(first, second)
    assert first.epoch == second.epoch == 3
    return first, second, *(topic[only(list(each.indexes(topic)))] for each in (first, second))


def test_only_a_member_commits_and_only_in_a_version_that_knows_epochs(group, topic):
    member = group.consumer(topic)
    assert member.commit(topic[0], 5, 9) == member.commit(topic[0], 6, 10) == Error.NONE
    assert member.commit(topic[0], 7, 8) == Error.UNSUPPORTED_VERSION
    assert member.commit(topic[0], 7, epoch=member.epoch + 1) == Error.STALE_MEMBER_EPOCH
    assert group.commit(topic[0], 7) == Error.UNKNOWN_MEMBER_ID
    assert group.offset(topic[0]) == 6
    member.leave()
    assert member.commit(topic[0], 7) == Error.UNKNOWN_MEMBER_ID
    assert group.commit(topic[0], 8) == Error.NONE


def test_an_older_epoch_commits_only_for_a_partition_held_ever_since(group, topic):
    first, second, kept, moved = split(group, topic)
    assert first.commit(kept, 1, epoch=2) == Error.NONE
    assert first.commit(kept, 2, epoch=1) == Error.STALE_MEMBER_EPOCH
    assert first.commit(moved, 2, epoch=2) == Error.STALE_MEMBER_EPOCH

    second.leave()
    group.settle(first)
    assert first.commit(moved, 2, epoch=3) == Error.STALE_MEMBER_EPOCH  # It was away in between.
    assert (group.offset(kept), group.offset(moved)) == (1, -1)


def test_a_restarted_static_member_inherits_the_right_to_commit(group, topic):
    assert group.consumer(topic, instance_id="a").leave(STATIC_LEAVE) == Error.NONE
    assert group.consumer(topic, instance_id="a").commit(topic[0], 1, epoch=0) == Error.NONE


def test_a_transaction_commits_by_the_same_rule(group, topic):
    first, _, kept, moved = split(group, topic)
    transaction = Transaction(group).begin()
    for partition, member_id, epoch, error in [
        (moved, first.id, 2, Error.ILLEGAL_GENERATION),
        (kept, first.id, 4, Error.ILLEGAL_GENERATION),
        (kept, "stranger", 3, Error.UNKNOWN_MEMBER_ID),
        (kept, first.id, 2, Error.NONE),
        (kept, "", -1, Error.NONE),
    ]:
        fields = {"member_id": member_id, "generation_id": epoch}
        assert transaction.commit_offset(partition, 9, **fields) == error, fields
    transaction.end(committed=False)


def test_a_member_fetches_offsets_only_in_its_current_epoch(group, topic):
    first, *_ = split(group, topic)

    def fetch(member_id, epoch):
        asked = {"group_id": group.id, "member_id": member_id, "member_epoch": epoch}
        return only(group.call("OffsetFetch", groups=[asked]).groups).error_code

    assert fetch(first.id, 3) == fetch(None, -1) == Error.NONE
    assert fetch(first.id, 2) == Error.STALE_MEMBER_EPOCH
    assert fetch("stranger", 3) == Error.UNKNOWN_MEMBER_ID


def test_it_is_listed_by_type_and_state_and_unknown_to_describe_groups(group, topic):
    group.consumer(topic)
    assert group.listed(types_filter=["Consumer"]) == ("consumer", "Stable")
    assert group.listed(types_filter=["classic"]) is None
    group.consumer(topic)
    assert group.listed(states_filter=["reconciling"]) == ("consumer", "Reconciling")
    assert group.describe(5).group_state == "Dead"
    assert group.describe(6).error_code == Error.GROUP_ID_NOT_FOUND


def test_nothing_in_use_can_be_deleted(group, topic, partition):
    def delete_offset(of):
        topics = [{"name": of.topic, "partitions": [{"partition_index": of.index}]}]
        response = group.call("OffsetDelete", group_id=group.id, topics=topics)
        return partition_result(response).error_code

    member = group.consumer(topic)
    assert member.commit(topic[0], 1) == member.commit(partition, 1) == Error.NONE
    assert delete_offset(topic[0]) == Error.GROUP_SUBSCRIBED_TO_TOPIC
    assert (delete_offset(partition), group.offset(partition)) == (Error.NONE, -1)
    assert group.delete() == Error.NON_EMPTY_GROUP

    member.leave()
    assert group.delete() == Error.NONE
    assert (group.listed(), group.offset(topic[0])) == (None, -1)
    assert group.consumer(topic).epoch == 2
