"""Putting TLS and SASL in front of a node's connections, both accepted and dialled.

A listener has one of four security protocols, which are the combinations of two layers:

    socket -> [TlsSocket] -> Connection -> [SaslServerAuthenticator] -> requests

TLS encrypts, proves who the broker is, and may prove who the client is. SASL is a login. Whichever
comes last names the connection's *principal*, which is all that ACLs and quotas know of a client.
Brokers are clients too, of each other and of the controller, and log in like any other.

Mirrors Kafka's ChannelBuilders, SslChannelBuilder and SaslChannelBuilder.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from minikafka.config import ConfigError
from minikafka.host import Receiver, Socket
from minikafka.log.directory import StartupError
from minikafka.metadata.image import MetadataImage
from minikafka.network.socket_server import Connection, SocketServer
from minikafka.security import ssl_factory
from minikafka.security.authenticator import SaslListener, SaslServerAuthenticator
from minikafka.security.dialler import Dialler
from minikafka.security.principals import SslPrincipalMapper
from minikafka.security.settings import ListenerSettings
from minikafka.security.tls import TlsSocket

if TYPE_CHECKING:
    from minikafka.broker import Broker


def secure_listeners(server: SocketServer, image: MetadataImage) -> None:
    """Raises StartupError if a listener's settings cannot be used."""
    try:
        channels = {name: ChannelBuilder(server, image, name) for name in server.listeners}
    except ConfigError as error:
        raise StartupError(str(error)) from None
    server.accept = lambda listener, socket: channels[listener].accept(socket)


def secure_dialling(broker: Broker) -> None:
    """Have every NetworkClient of a broker speak the protocol of the listener that it dials."""
    config, metadata = broker.config, broker.metadata
    listener = config.inter_broker_listener_name
    to_brokers = _dialler(broker, listener)
    to_controller = _dialler(broker, config.controller_listener_name)

    def connect(address: str, port: int, attach: Callable[[Socket], Receiver]) -> Awaitable[Socket]:
        peers = (metadata.node(broker_id, listener) for broker_id in metadata.brokers)
        is_broker = any(peer and (peer.host, peer.port) == (address, port) for peer in peers)
        return (to_brokers if is_broker else to_controller).connect(address, port, attach)

    broker.host.network.connect_securely = connect


def _dialler(broker: Broker, listener: str) -> Dialler:
    settings = ListenerSettings(broker.config, listener)
    try:
        context = ssl_factory.client_context(settings) if settings.uses_tls else None
        login = settings.required_login() if settings.uses_sasl else None
    except ConfigError as error:
        raise StartupError(str(error)) from None
    return Dialler(broker.host, context, login, broker.config.request_timeout_ms)


class ChannelBuilder:
    """Builds the layers of each connection that one listener accepts."""

    def __init__(self, server: SocketServer, image: MetadataImage, listener: str) -> None:
        settings = ListenerSettings(server.config, listener)
        self._server = server
        self._listener = listener
        self._context = ssl_factory.server_context(settings) if settings.uses_tls else None
        self._sasl = SaslListener(server.host, settings, image) if settings.uses_sasl else None
        self._mapper = SslPrincipalMapper(settings.value("ssl.principal.mapping.rules"))

    def accept(self, socket: Socket) -> Receiver:
        if self._context is None:
            return self._open(socket)
        tls = TlsSocket(self._server.host, socket, self._context)
        connection = self._open(tls)
        tls.hand_over(connection)
        tls.on_failure = connection.close
        if self._sasl is None:
            tls.on_handshake = partial(self._name_principal, connection, tls)
        return tls

    def _open(self, socket: Socket) -> Connection:
        connection = Connection(self._server, self._listener, socket)
        if self._sasl:
            connection.authenticator = SaslServerAuthenticator(self._sasl, connection).receive
        return connection

    def _name_principal(self, connection: Connection, tls: TlsSocket) -> None:
        """A client that was allowed to show no certificate stays anonymous."""
        if certificate := tls.peer_certificate():
            try:
                connection.principal = f"User:{self._mapper.name_for(certificate)}"
            except ValueError as error:
                connection.close(str(error))
