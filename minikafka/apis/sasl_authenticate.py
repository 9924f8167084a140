"""SaslAuthenticate outside a login is as much out of turn as SaslHandshake."""

from minikafka.apis.sasl_handshake import handle

__all__ = ["handle"]
