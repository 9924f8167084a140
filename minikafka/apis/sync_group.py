"""SyncGroup: the leader hands in the assignment, and each member collects its share."""

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


async def handle(broker: Broker, request: Request[SyncGroupRequest]) -> SyncGroupResponse:
    return await broker.group_coordinator.membership(request.body.group_id).sync(request.body)
