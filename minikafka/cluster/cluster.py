"""The public face of minikafka: a cluster that lives as long as a `with` block."""

import asyncio
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from minikafka.cluster import groups, probes, seeding, topics
from minikafka.cluster.aio import Blocking
from minikafka.cluster.client_config import (
    NO_CREDENTIALS,
    Credentials,
    GroupProtocol,
    Library,
    Role,
    Tool,
    client_config,
    client_file,
)
from minikafka.cluster.clock import Clock
from minikafka.cluster.control.port import ControlPort
from minikafka.cluster.errors import ClusterError, check_type
from minikafka.cluster.faults import topology
from minikafka.cluster.faults.api import Faults
from minikafka.cluster.faults.fault import Fault, inject
from minikafka.cluster.groups import GroupState
from minikafka.cluster.handles import AddedBroker, BrokerHandle, NodeHandle
from minikafka.cluster.layout import (
    LOOPBACK,
    MAX_BROKERS,
    Layout,
    ListenerPlan,
    check_cluster_settings,
    check_racks,
    parse_listener,
    write_private,
)
from minikafka.cluster.loop_thread import LoopThread
from minikafka.cluster.probes import PartitionState, Record
from minikafka.cluster.supervisor import Supervisor
from minikafka.cluster.timeline import Timeline
from minikafka.cluster.waiting import DEFAULT_TIMEOUT_S
from minikafka.wire.codec import RequestMessage

if TYPE_CHECKING:
    from minikafka.cluster.metrics import Metrics
    from minikafka.cluster.security import Security


class Cluster(Blocking):
    """Brokers and a controller, on a thread of their own or in processes. See docs/api.md."""

    def __init__(
        self,
        brokers: int = 1,
        *,
        config: Mapping[str, object] | None = None,
        processes: bool = False,
        data_dir: str | PathLike[str] | None = None,
        log_dirs: int = 1,
        racks: Sequence[str] = (),
        first_id: int = 1,
        host: str = LOOPBACK,
        port: int = 0,
        advertised_host: str | None = None,
        listeners: Sequence[str] = (),
        control_host: str = LOOPBACK,
        control_port: int = 0,
        security: str = "PLAINTEXT",
        users: Mapping[str, str] | None = None,
    ) -> None:
        """Describe a cluster. It starts when its `with` or `async with` block is entered."""
        numbers = {"brokers": brokers, "log_dirs": log_dirs, "first_id": first_id}
        for name, number in (numbers | {"port": port, "control_port": control_port}).items():
            check_type(name, number, int, "a whole number")
        check_type("config", config, Mapping | None, "a dict")
        if isinstance(listeners, str):
            raise TypeError(f"listeners must be a list, not {listeners!r}")
        if not 1 <= brokers <= MAX_BROKERS:
            raise ValueError(f"a cluster has 1 to {MAX_BROKERS} brokers, not {brokers}")
        if not 0 <= first_id < 2**31 - MAX_BROKERS:
            raise ValueError(f"{first_id} cannot be the first broker's id")
        if log_dirs < 1:
            raise ValueError(f"a broker has at least 1 log directory, not {log_dirs}")
        if security != "PLAINTEXT" or users:
            from minikafka.cluster.security import check_security

            check_security(security, users or {})
        self.timeline = Timeline()
        self._protocol, self._users = security, dict(users or {})
        self._security: Security | None = None
        self._first_requests: list[RequestMessage[Any]] = []
        self._ids = range(first_id, first_id + brokers)
        self._settings = check_cluster_settings(config or {})
        self._processes = processes
        self._data_dir = data_dir
        self._log_dirs = log_dirs
        self._racks = check_racks(racks, self._settings)
        plans = [ListenerPlan(security, host, port, advertised_host or host)]
        plans += map(parse_listener, listeners)
        if security != "PLAINTEXT" and any(plan.name == "PLAINTEXT" for plan in plans):
            raise ValueError(f"every listener speaks {security}, so none may be named PLAINTEXT")
        self._listeners = list({plan.name: plan for plan in plans}.values())
        self._control_address = control_host, control_port
        self._running: tuple[LoopThread, Supervisor, ExitStack] | None = None

    def __enter__(self) -> Self:
        if self._running:
            raise ClusterError("The cluster is already running")
        kept = self._data_dir is not None
        with ExitStack() as stack:
            path = self._data_dir
            if path is None:
                path = stack.enter_context(tempfile.TemporaryDirectory(prefix="minikafka-"))
            directory = Path(path).absolute()
            names = [plan.advertised_host for plan in self._listeners]
            settings, token = self._settings, None
            if security := self._secure(directory, names):
                settings = security.node_settings([plan.name for plan in self._listeners], settings)
                token, self._first_requests = security.control_token, security.first_requests()
            shape = self._ids[0], self._listeners, self._log_dirs
            layout = Layout(settings, directory, kept, *shape, self._protocol)
            layout.racks = self._racks
            stack.callback(layout.release_ports)
            stack.callback((thread := LoopThread()).close)
            supervisor = Supervisor(layout, self._processes, self.timeline)
            stack.callback(lambda: thread.run(supervisor.shutdown(clean=kept)))
            self._control = ControlPort(self, thread, *self._control_address, names, token)
            stack.callback(self._control.close)
            if not token:  # DescribeConfigs would give it away.
                layout.published["minikafka.metrics.url"] = f"{self._control.url}/metrics"
            thread.run(supervisor.start(self._ids, self._first_requests))
            self._running = thread, supervisor, stack.pop_all()
        self._control.open()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._running:
            try:
                self._running[2].close()
            finally:
                self._running = None
        self.raise_bugs()

    async def __aenter__(self) -> Self:
        starting = asyncio.ensure_future(asyncio.to_thread(self.__enter__))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:  # The thread goes on, and nobody would stop what it starts.
            await asyncio.gather(starting, return_exceptions=True)
            await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.__exit__)

    # Where it is

    @property
    def bootstrap_servers(self) -> str:
        return self.bootstrap_servers_for(self._protocol)

    @property
    def listeners(self) -> dict[str, str]:
        """The bootstrap servers of each listener, by its name."""
        return {plan.name: self.bootstrap_servers_for(plan.name) for plan in self._listeners}

    @property
    def control_url(self) -> str:
        """Where these same controls are served as JSON over HTTP."""
        self._parts()
        return self._control.url

    @property
    def data_dir(self) -> Path:
        return self._supervisor.layout.directory

    @property
    def brokers(self) -> list[BrokerHandle]:
        return [self.broker(broker_id) for broker_id in list(self._supervisor.brokers)]

    def broker(self, broker_id: int) -> BrokerHandle:
        return BrokerHandle(self._thread, self._supervisor, self._supervisor.broker(broker_id))

    @property
    def controller(self) -> NodeHandle:
        return NodeHandle(self._thread, self._supervisor, self._supervisor.controller)

    @property
    def clock(self) -> Clock:
        return Clock(self._thread, self._supervisor)

    @property
    def faults(self) -> Faults:
        return Faults(self._thread, self._supervisor)

    def bootstrap_servers_for(self, listener: str) -> str:
        supervisor = self._supervisor
        return supervisor.layout.bootstrap_servers(listener.upper(), list(supervisor.brokers))

    def client_config(
        self,
        library: Library,
        role: Role,
        *,
        group_id: str | None = None,
        group_protocol: GroupProtocol = "classic",
        user: str | None = None,
        mechanism: str | None = None,
    ) -> dict[str, Any]:
        """Settings for a client: the address, a login, short waits, and the earliest offset."""
        credentials = self._credentials(user, mechanism)
        return client_config(
            self.bootstrap_servers, library, role, group_id, credentials, group_protocol
        )

    def client_file(
        self, tool: Tool, *, user: str | None = None, mechanism: str | None = None
    ) -> Path:
        """Write a file with this cluster's address and a login, for Java's tools or for kcat."""
        text = client_file(self.bootstrap_servers, tool, self._credentials(user, mechanism))
        name = "-".join(filter(None, (tool, user, mechanism)))
        write_private(path := self.data_dir / "clients" / f"{name}.properties", text)
        return path

    def add_broker(self) -> AddedBroker:
        """Start one more, with the next id. As in Kafka, no partition moves to it by itself."""
        runner = self._supervisor.broker(self._thread.run(self._supervisor.add_broker()))
        return AddedBroker(self._thread, self._supervisor, runner)

    def remove_broker(self, broker_id: int) -> Fault:
        """Move its replicas to the others, stop it, and unregister it. Undoing restores it all."""
        undo = self._thread.run(topology.remove_broker(self._supervisor, broker_id))
        return inject(self._thread, self._supervisor, f"remove broker {broker_id}", on_undo=undo)

    def reset(self) -> None:
        """Undo all faults. Forget topics, groups, transactions, ACLs, settings, added brokers."""
        self.faults.clear()
        self._thread.run(self._supervisor.controller.call(probes.forget_everything))
        for request in self._first_requests:
            self._thread.run(self._supervisor.controller.call(probes.decide, request))
        self._thread.run(self._supervisor.settle())
        for broker in self._supervisor.in_touch():
            self._thread.run(broker.call(probes.drop_throttled_requests))
        for broker_id in sorted(self._supervisor.brokers.keys() - self._ids):
            self._thread.run(topology.remove_broker(self._supervisor, broker_id))
        self.timeline.clear()
        self.raise_bugs()

    # Topics

    def create_topic(
        self,
        name: str,
        partitions: int | None = None,
        replication_factor: int | None = None,
        *,
        config: Mapping[str, object] | None = None,
        assignment: Sequence[Sequence[int]] = (),
    ) -> None:
        """Return once every broker knows the topic. `assignment` lists each partition's brokers."""
        shape = partitions, replication_factor
        self._thread.run(topics.create(self._supervisor, name, shape, config or {}, assignment))

    def delete_topic(self, name: str) -> None:
        self._thread.run(topics.delete(self._supervisor, [name]))

    def compact(self, topic: str) -> None:
        """Roll and compact every running replica now, whatever the dirty ratio and the lag."""
        self._thread.run(topics.compact(self._supervisor, topic))

    def partitions(self, topic: str | None = None) -> list[PartitionState]:
        """The leader, replicas and ISR of each partition of a topic, or of all topics."""
        return self._thread.run(self._supervisor.partition_states(topic))

    def leader(self, topic: str, partition: int = 0) -> int | None:
        return self._thread.run(topics.state(self._supervisor, topic, partition)).leader

    def isr(self, topic: str, partition: int = 0) -> set[int]:
        return self._thread.run(topics.state(self._supervisor, topic, partition)).isr

    def produce(
        self,
        topic: str,
        records: Iterable[seeding.Seed],
        *,
        partition: int | None = None,
        timestamp_ms: int | None = None,
    ) -> None:
        """Write values, (key, value) pairs or (key, value, headers), and wait for the commit."""
        self._thread.run(seeding.produce(self._supervisor, topic, records, partition, timestamp_ms))

    def records(
        self, topic: str, partition: int | None = None, *, last: int | None = None
    ) -> list[Record]:
        """What a read_committed consumer would read, by partition and then by offset."""
        return self._thread.run(topics.records(self._supervisor, topic, partition, last))

    def wait_for_leader(
        self, topic: str, partition: int = 0, *, timeout: float = DEFAULT_TIMEOUT_S
    ) -> int:
        return self._thread.run(topics.wait_for_leader(self._supervisor, topic, partition, timeout))

    def wait_for_isr(
        self,
        topic: str,
        partition: int = 0,
        isr: Collection[int] | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        """Wait until the ISR is exactly these brokers, or by default all the replicas."""
        self._thread.run(topics.wait_for_isr(self._supervisor, topic, partition, isr, timeout))

    def wait_for_records(
        self, topic: str, count: int, *, timeout: float = DEFAULT_TIMEOUT_S
    ) -> list[Record]:
        """Wait until the topic has at least `count` committed records, and return them all."""
        return self._thread.run(topics.wait_for_records(self._supervisor, topic, count, timeout))

    # Groups

    def groups(self) -> list[str]:
        return self._thread.run(groups.names(self._supervisor))

    def group(self, group: str) -> GroupState:
        return self._thread.run(groups.describe(self._supervisor, group))

    def coordinator(
        self, group: str | None = None, *, transactional_id: str | None = None
    ) -> int | None:
        return self._thread.run(groups.home_of(self._supervisor, group, transactional_id)).leader

    def committed_offsets(self, group: str) -> dict[tuple[str, int], int]:
        return self._thread.run(groups.committed_offsets(self._supervisor, group))

    def lag(self, group: str, topic: str | None = None) -> dict[tuple[str, int], int]:
        """How far the group's commits are behind, in one topic or in all that it reads."""
        return self._thread.run(groups.lag(self._supervisor, group, topic))

    def wait_for_assignment(
        self, group: str, members: int | None = None, *, timeout: float = DEFAULT_TIMEOUT_S
    ) -> GroupState:
        """Wait until the group is stable and has partitions, with exactly this many members."""
        return self._thread.run(
            groups.wait_for_assignment(self._supervisor, group, members, timeout)
        )

    def wait_for_lag(
        self,
        group: str,
        topic: str | None = None,
        at_most: int = 0,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        self._thread.run(groups.wait_for_lag(self._supervisor, group, topic, at_most, timeout))

    # ACLs

    def grant(
        self,
        user: str,
        *operations: str,
        topic: str | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
    ) -> None:
        """Allow operations on each resource given, or else on the cluster. `a*` is a prefix."""
        from minikafka.cluster import acls

        allowed = acls.allowing(user, operations, (topic, group, transactional_id))
        self._thread.run(acls.grant(self._supervisor, allowed))

    def revoke(
        self,
        user: str,
        *operations: str,
        topic: str | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
    ) -> None:
        """Delete the ACLs that `grant` makes of the same arguments."""
        from minikafka.cluster import acls

        allowed = acls.allowing(user, operations, (topic, group, transactional_id))
        self._thread.run(acls.revoke(self._supervisor, allowed))

    # The nodes

    def metrics(self) -> "Metrics":
        """Every node's metrics as they are now: `cluster.metrics().value("MaxLag", broker=2)`."""
        from minikafka.cluster.metrics import collect

        return self._thread.run(collect(self._supervisor))

    def raise_bugs(self) -> None:
        """Raise ClusterError if a node has met an unexpected exception. Leaving the block does."""
        self.timeline.raise_bugs()

    def _secure(self, directory: Path, hosts: list[str]) -> "Security | None":
        if self._protocol != "PLAINTEXT":
            from minikafka.cluster.security import Security

            self._security = Security(self._protocol, self._users, directory / "security", hosts)
        return self._security

    def _credentials(self, user: str | None, mechanism: str | None) -> Credentials:
        self._parts()
        if self._security:
            enabled = self._settings.get("sasl.enabled.mechanisms")
            return self._security.credentials(user, mechanism, enabled)
        if user or mechanism:
            raise ValueError("this cluster has no security, and so no users or mechanisms")
        return NO_CREDENTIALS

    @property
    def _thread(self) -> LoopThread:
        return self._parts()[0]

    @property
    def _supervisor(self) -> Supervisor:
        return self._parts()[1]

    def _parts(self) -> tuple[LoopThread, Supervisor, ExitStack]:
        if self._running is None:
            raise ClusterError("The cluster is not running: use it in a `with` block")
        return self._running
