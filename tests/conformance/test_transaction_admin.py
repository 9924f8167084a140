"""What operators ask about transactions, and how they end one that hangs."""

from dataclasses import replace

import pytest

from tests.support import Error, now_ms, unique_name, versions
from tests.support.partition import only
from tests.support.transactions import (
    Transactor,
    describe_producers,
    marker_fields,
    read_committed,
    stable_offset,
)


def test_a_description_follows_the_transaction(cluster):
    first, second = cluster.create_topic(partitions=2)
    producer = Transactor(cluster, timeout_ms=45_000)
    empty = producer.describe()
    assert (empty.transaction_state, empty.transaction_start_time_ms) == ("Empty", -1)
    assert (empty.producer_id, empty.producer_epoch) == (producer.id, 0)
    assert (empty.transaction_timeout_ms, empty.topics) == (45_000, [])

    before_ms = now_ms()
    producer.add(first)
    start_ms = producer.describe().transaction_start_time_ms
    assert before_ms <= start_ms <= now_ms()
    producer.add(second)
    cluster.find_coordinator("group")
    assert producer.add_offsets("group") == Error.NONE
    ongoing = producer.describe()
    assert (ongoing.transaction_state, ongoing.transaction_start_time_ms) == ("Ongoing", start_ms)
    topics = {topic.topic: sorted(topic.partitions) for topic in ongoing.topics}
    assert len(topics.pop("__consumer_offsets")) == 1
    assert topics == {first.topic: [0, 1]}

    producer.finish(True)
    assert (producer.describe().topics, producer.describe().transaction_start_time_ms) == (
        [],
        start_ms,
    )


def test_describing_needs_a_known_id(cluster):
    producer = Transactor(cluster)
    producer.name = unique_name()
    assert producer.describe().error_code == Error.TRANSACTIONAL_ID_NOT_FOUND
    producer.name = ""
    assert producer.describe().error_code == Error.INVALID_REQUEST


def test_a_listing_passes_every_filter(cluster, partition):
    prefix = unique_name()
    idle, busy = Transactor(cluster, f"{prefix}-idle"), Transactor(cluster, f"{prefix}-busy")
    busy.add(partition)

    def listed(version=None, **filters):
        return {
            state.transactional_id.removeprefix(f"{prefix}-"): (
                state.producer_id,
                state.transaction_state,
            )
            for broker_id in cluster.broker_ids
            for state in cluster.broker(broker_id)
            .call("ListTransactions", version, **filters)
            .transaction_states
            if state.transactional_id.startswith(prefix)
        }

    for version in versions("ListTransactions"):
        assert listed(version) == {"idle": (idle.id, "Empty"), "busy": (busy.id, "Ongoing")}
    assert listed(state_filters=["Ongoing", "PrepareAbort"]).keys() == {"busy"}
    assert listed(state_filters=["ongoing"]) == {}
    assert listed(producer_id_filters=[idle.id]).keys() == {"idle"}
    assert listed(producer_id_filters=[idle.id], state_filters=["Ongoing"]) == {}
    assert listed(duration_filter=3_600_000).keys() == {"idle"}  # Its start time is -1.
    assert listed(transactional_id_pattern=".*-b[a-z]+").keys() == {"busy"}
    assert listed(transactional_id_pattern="busy") == {}
    assert listed(transactional_id_pattern="").keys() == {"idle", "busy"}


def test_a_listing_reports_filters_that_make_no_sense(cluster):
    states = ["Dead", "PrepareEpochFence", "Sleeping"]
    assert cluster.call("ListTransactions", state_filters=states).unknown_state_filters == [
        "Sleeping"
    ]
    response = cluster.call("ListTransactions", transactional_id_pattern="(")
    assert response.error_code == Error.INVALID_REGULAR_EXPRESSION


def test_a_partition_tells_where_each_open_transaction_began(cluster, partition):
    assert describe_producers(partition).active_producers == []
    producer = Transactor(cluster)
    partition.append(b"plain")
    producer.write(partition, b"a", b"b")
    state = only(describe_producers(partition).active_producers)
    assert (state.producer_id, state.producer_epoch, state.last_sequence) == (producer.id, 0, 1)
    assert (state.current_txn_start_offset, state.coordinator_epoch) == (1, -1)
    assert state.last_timestamp == partition.batches()[-1].max_timestamp

    producer.finish(True)
    state = only(describe_producers(partition).active_producers)
    assert (state.current_txn_start_offset, state.last_sequence) == (-1, 1)
    assert state.coordinator_epoch >= 0


def test_producers_are_described_only_where_there_is_a_replica(
    cluster, replicated_partition, partition
):
    expected = [
        (cluster.at_other_broker(replicated_partition), Error.NONE),
        (cluster.at_other_broker(partition), Error.NOT_LEADER_OR_FOLLOWER),
        (replace(partition, index=9), Error.UNKNOWN_TOPIC_OR_PARTITION),
        (replace(partition, topic=unique_name()), Error.UNKNOWN_TOPIC_OR_PARTITION),
        (replace(partition, topic="not valid"), Error.INVALID_TOPIC_EXCEPTION),
    ]
    assert [(each, describe_producers(each).error_code) for each, _ in expected] == expected


def abort(partition, producer, coordinator_epoch, version=None):
    fields = marker_fields(partition, producer, False, coordinator_epoch)
    result = only(partition.connection.call("WriteTxnMarkers", version, **fields).markers)
    assert result.producer_id == producer.id
    return only(only(result.topics).partitions).error_code


@pytest.mark.parametrize("version", versions("WriteTxnMarkers"))
def test_an_operator_can_abort_a_transaction_in_one_partition(cluster, partition, version):
    producer = Transactor(cluster)
    producer.write(partition, b"hanging")
    partition.append(b"held back")
    assert abort(partition, producer, 0, version) == Error.NONE
    assert (stable_offset(partition), read_committed(partition)) == (3, [b"held back"])


def test_a_marker_from_an_older_coordinator_or_producer_is_refused(cluster, partition):
    producer = Transactor(cluster)
    producer.init()
    assert abort(partition, producer, 5) == Error.NONE
    assert abort(partition, producer, 4) == Error.TRANSACTION_COORDINATOR_FENCED
    producer.epoch -= 1
    assert abort(partition, producer, 5) == Error.INVALID_PRODUCER_EPOCH
    assert partition.end_offset() == 1


def test_only_a_leader_takes_a_marker(cluster, replicated_partition, partition):
    producer = Transactor(cluster)
    follower, outsider = map(cluster.at_other_broker, (replicated_partition, partition))
    assert abort(follower, producer, 0) == Error.NOT_LEADER_OR_FOLLOWER
    assert abort(outsider, producer, 0) == Error.UNKNOWN_TOPIC_OR_PARTITION
