"""TxnOffsetCommit: offsets that wait for their transaction's marker."""

from dataclasses import replace

import pytest

from tests.support import Error, wait_until
from tests.support.groups import COMMIT_VERSION, Group, Transaction, partition_result


@pytest.fixture
def group(cluster):
    return Group(cluster)


@pytest.fixture
def transaction(group):
    return Transaction(group)


def stable_fetch(group, partitions):
    result = partition_result(group.fetch(partitions, require_stable=True))
    return result.error_code, result.committed_offset


def settled_offset(group, partition):
    return wait_until(lambda: stable_fetch(group, [partition]), lambda seen: not seen[0])[1]


@pytest.mark.parametrize(("committed", "expected"), [(True, 9), (False, 1)])
def test_an_offset_is_unstable_until_its_transaction_ends(
    group, transaction, partition, committed, expected
):
    group.commit(partition, 1)
    assert transaction.begin().commit_offset(partition, 9) == Error.NONE

    assert group.offset(partition) == 1
    assert stable_fetch(group, [partition]) == (Error.UNSTABLE_OFFSET_COMMIT, -1)
    assert stable_fetch(group, None) == (Error.UNSTABLE_OFFSET_COMMIT, -1)
    transaction.end(committed)
    assert settled_offset(group, partition) == expected


def test_every_version_commits(group, transaction, partition):
    for version in range(COMMIT_VERSION + 1):
        assert transaction.begin().commit_offset(partition, version, version) == Error.NONE
        transaction.end(committed=True)
        assert settled_offset(group, partition) == version


def test_a_later_plain_commit_outlives_the_marker(group, transaction, partition):
    transaction.begin().commit_offset(partition, 9)
    group.commit(partition, 2)
    transaction.end(committed=True)
    assert settled_offset(group, partition) == 2


def test_deleting_the_group_discards_its_pending_offsets(group, transaction, partition):
    transaction.begin().commit_offset(partition, 9)
    assert group.delete() == Error.NONE
    assert stable_fetch(group, [partition]) == (Error.NONE, -1)


@pytest.mark.parametrize(
    ("version", "error"), [(3, Error.INVALID_TXN_STATE), (4, Error.TRANSACTION_ABORTABLE)]
)
def test_offsets_outside_a_transaction_are_refused(transaction, partition, version, error):
    assert transaction.commit_offset(partition, 1, version) == error


def test_a_fenced_producer_cannot_commit(transaction, partition):
    old = transaction.begin().identity
    transaction.start_producer()
    assert transaction.commit_offset(partition, 1, **old) == Error.INVALID_PRODUCER_EPOCH


def test_a_consumer_that_lost_its_partitions_cannot_commit(group, transaction, partition):
    def commit(**fields):
        return transaction.commit_offset(partition, 1, **fields)

    transaction.begin()
    assert commit(generation_id=1) == Error.ILLEGAL_GENERATION
    (member,) = group.stable(group.member(instance_id="a"))
    assert commit(generation_id=0, **member.identity) == Error.ILLEGAL_GENERATION
    assert commit(generation_id=1, member_id="old") == Error.UNKNOWN_MEMBER_ID
    assert commit(member_id="old", group_instance_id="a") == Error.FENCED_INSTANCE_ID
    assert commit(generation_id=1, **member.identity) == Error.NONE
    assert commit() == Error.NONE  # A producer that names no consumer is trusted.


def test_bad_names_are_refused(transaction, partition):
    missing = replace(partition, index=1)
    assert transaction.begin().commit_offset(missing, 1) == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert transaction.commit_offset(partition, 1, group_id="") == Error.INVALID_GROUP_ID
