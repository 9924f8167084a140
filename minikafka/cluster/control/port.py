"""The control port. Every cluster listens on one, and loads HTTP only once somebody connects."""

import contextlib
import socket
import threading
from collections.abc import Collection
from typing import TYPE_CHECKING

from minikafka.cluster.errors import ClusterError
from minikafka.cluster.layout import LOOPBACK, join_address
from minikafka.cluster.loop_thread import Errand, LoopThread
from minikafka.host.network import bind

if TYPE_CHECKING:
    from minikafka.cluster.cluster import Cluster

MAX_CONNECTIONS = 256
WILDCARDS = {"0.0.0.0": LOOPBACK, "::": "::1"}


class ControlPort:
    """Accepts on the cluster's loop. Each connection gets a thread, in which it may block."""

    def __init__(
        self,
        cluster: "Cluster",
        thread: LoopThread,
        host: str,
        port: int,
        names: Collection[str],
        token: str | None,
    ) -> None:
        """With a `token`, every path starts with it, so that the URL is also the password."""
        if not 0 <= port <= 65535:
            raise ValueError(f"the control port is a number from 0 to 65535, not {port}")
        if not host:  # To a socket, that would mean every interface.
            raise ValueError("the control host is empty")
        self._cluster = cluster
        self._thread = thread
        self._names = {name.lower() for name in ("localhost", host, *names)}
        self._connections: dict[threading.Thread, tuple[socket.socket, Errand]] = {}
        try:
            self._listener = bind(host, port)
        except OSError as error:
            raise ClusterError(str(error)) from None
        self._listener.listen()  # At once, or a broker could still bind the same port.
        self._listener.setblocking(False)
        address = WILDCARDS.get(host, host), self._listener.getsockname()[1]
        self._root = f"/{token}" if token else ""
        self.url = f"http://{join_address(*address)}{self._root}"

    def open(self) -> None:
        loop = self._thread.loop
        loop.call_soon_threadsafe(loop.add_reader, self._listener.fileno(), self._accept)

    def close(self) -> None:
        self._thread.run(self._stop_accepting())
        for thread, (connection, errand) in self._connections.copy().items():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            errand.cancel()  # It may be in a long wait, or about to begin one.
            thread.join()

    async def _stop_accepting(self) -> None:
        self._thread.loop.remove_reader(self._listener.fileno())
        self._listener.close()

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError:
            return  # The client has already gone.
        self._connections = {key: each for key, each in self._connections.items() if key.is_alive()}
        if len(self._connections) >= MAX_CONNECTIONS:
            connection.close()
            return
        errand, serve = Errand(), lambda: self._serve(connection)
        thread = threading.Thread(
            target=errand.run, args=[serve], name="minikafka-control", daemon=True
        )
        self._connections[thread] = connection, errand
        thread.start()

    def _serve(self, connection: socket.socket) -> None:
        from minikafka.cluster.control.server import Handler

        with connection, contextlib.suppress(OSError):
            Handler(connection, self._cluster, self._names, self._root)
