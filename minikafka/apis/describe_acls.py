"""DescribeAcls. There is no authorizer, and MirrorMaker goes on once it is told so."""

from typing import Any, NoReturn

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError


async def handle(broker: Broker, request: Request[Any]) -> NoReturn:
    raise KafkaError(Errors.SECURITY_DISABLED, "This cluster has no authorizer.")
