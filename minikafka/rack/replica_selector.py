"""Fetching from a follower, so that a consumer's traffic stays within its rack (KIP-392).

A consumer names its `client.rack` in each Fetch. If the leader is elsewhere and an in-sync follower
is in that rack, the leader answers with no records and that follower's id. The consumer reads there
until it meets an error or its metadata expires. A follower serves only what it knows is committed,
so it shows a record a little later than the leader does.

Mirrors Kafka's RackAwareReplicaSelector and ReplicaManager.findPreferredReadReplica.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from minikafka.metadata.cache import MetadataCache
from minikafka.replication.fetch_session import FetchParams, FetchTarget
from minikafka.wire.messages.fetch import PartitionData

if TYPE_CHECKING:
    from minikafka.broker import Broker

RACK_AWARE = "org.apache.kafka.common.replica.RackAwareReplicaSelector"


def install_replica_selector(broker: Broker) -> None:
    if (name := broker.config.replica_selector_class) == RACK_AWARE:
        broker.replica_manager.fetch_filters.append(partial(_redirect, broker.metadata))
    else:
        broker.host.logger.warning(
            f"replica.selector.class={name!r} is ignored, and consumers read from leaders: "
            f"the only selector here is {RACK_AWARE}"
        )


def _redirect(
    metadata: MetadataCache, params: FetchParams, target: FetchTarget, data: PartitionData
) -> None:
    def is_near(broker_id: int) -> bool:
        node = metadata.active_node(broker_id, params.listener)
        return node is not None and node.rack == params.client_rack

    partition = target.partition
    if params.is_follower or not (params.client_rack and partition and partition.is_leader):
        return
    if data.diverging_epoch or is_near(partition.state.leader):
        return
    candidates = [
        (follower.log_end_offset, follower.last_caught_up_ms, follower.broker_id)
        for follower in partition.followers.values()
        if follower.broker_id in partition.state.isr
        and follower.log_start_offset <= target.fetch_offset <= follower.log_end_offset
        and is_near(follower.broker_id)
    ]
    if candidates:
        _, _, data.preferred_read_replica = max(candidates)
        data.records, data.aborted_transactions = b"", None
