"""ListGroups: the groups that this broker coordinates. To list them all, ask every broker."""

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.messages.list_groups import ListedGroup, ListGroupsRequest, ListGroupsResponse


async def handle(broker: Broker, request: Request[ListGroupsRequest]) -> ListGroupsResponse:
    states = {state.strip().lower() for state in request.body.states_filter}
    types = {name.lower() for name in request.body.types_filter}
    return ListGroupsResponse(
        groups=[
            ListedGroup(group.id, group.protocol_type, group.state, group.TYPE)
            for group in broker.group_coordinator.groups()
            if (not states or group.state.lower() in states) and (not types or group.TYPE in types)
        ]
    )
