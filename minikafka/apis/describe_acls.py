"""DescribeAcls: the ACLs that match a filter, as this broker last heard, grouped by pattern."""

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.security.acls.acl import select
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.describe_acls import (
    AclDescription,
    DescribeAclsRequest,
    DescribeAclsResource,
    DescribeAclsResponse,
)


async def handle(broker: Broker, request: Request[DescribeAclsRequest]) -> DescribeAclsResponse:
    if broker.authorizer is None:  # MirrorMaker goes on once it is told so.
        raise KafkaError(Errors.SECURITY_DISABLED, "This cluster has no authorizer.")
    resources: dict[tuple[int, str, int], DescribeAclsResource] = {}
    for acl in select(broker.authorizer.acls(), request.body).values():
        resource = resources.setdefault(acl[:3], DescribeAclsResource(*acl[:3]))
        resource.acls.append(AclDescription(*acl[3:]))
    return DescribeAclsResponse(resources=list(resources.values()))
