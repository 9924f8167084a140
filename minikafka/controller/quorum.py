"""DescribeQuorum: who has how much of the metadata log.

In Kafka the controllers are a Raft quorum's voters, and brokers, which fetch the same log but have
no vote, are its observers. Our one controller is the only voter, and never needs a second epoch.
"""

from minikafka.controller.controller import Controller
from minikafka.controller.store import KEY
from minikafka.wire.codec import ZERO_UUID
from minikafka.wire.error_responses import error_response
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.describe_quorum import (
    DescribeQuorumRequest,
    DescribeQuorumResponse,
    Listener,
    Node,
    ReplicaState,
    ResponsePartitionData,
    ResponseTopicData,
)

OBSERVER_TIMEOUT_MS = 300_000


def describe_quorum(
    controller: Controller, request: DescribeQuorumRequest
) -> DescribeQuorumResponse:
    asked = [(t.topic_name, p.partition_index) for t in request.topics for p in t.partitions]
    if asked != [KEY]:
        error = KafkaError(Errors.UNKNOWN_TOPIC_OR_PARTITION, f"The only quorum is that of {KEY}.")
        refusal = error_response(request, error)
        return DescribeQuorumResponse(topics=refusal.topics)
    node_id, log, clock = controller.config.node_id, controller.store.log, controller.host.clock
    now_ms = clock.now_ms()
    voter = ReplicaState(node_id, ZERO_UUID, log.log_end_offset, now_ms, now_ms)
    observers = [
        ReplicaState(broker_id, ZERO_UUID, *progress)
        for broker_id, progress in sorted(controller.store.observers.items())
        if clock.age_ms(progress.last_fetch_ms) < OBSERVER_TIMEOUT_MS
    ]
    partition = ResponsePartitionData(
        leader_id=node_id,
        high_watermark=log.high_watermark,
        current_voters=[voter],
        observers=observers,
    )
    listeners = [
        Listener(name, host, controller.socket_server.listeners[name].port)
        for name, host, _ in controller.endpoints
    ]
    return DescribeQuorumResponse(
        topics=[ResponseTopicData(KEY.topic, [partition])], nodes=[Node(node_id, listeners)]
    )
