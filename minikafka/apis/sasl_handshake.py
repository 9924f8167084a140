"""SaslHandshake and SaslAuthenticate, when they come out of turn.

Those of a real login never reach a handler: see `security/authenticator.py`.
"""

from typing import Any, NoReturn

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError


async def handle(broker: Broker, request: Request[Any]) -> NoReturn:
    raise KafkaError(Errors.ILLEGAL_SASL_STATE, "This connection has no login to make.")
