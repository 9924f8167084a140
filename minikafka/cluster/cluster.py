"""The public face of minikafka: a cluster that lives as long as a `with` block."""

import asyncio
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Self

from minikafka.cluster import topics
from minikafka.cluster.clock import Clock
from minikafka.cluster.errors import ClusterError
from minikafka.cluster.handles import BrokerHandle, NodeHandle
from minikafka.cluster.layout import (
    CLIENT_LISTENER,
    LOOPBACK,
    MAX_BROKERS,
    Layout,
    ListenerPlan,
    check_cluster_settings,
    parse_listener,
)
from minikafka.cluster.loop_thread import LoopThread
from minikafka.cluster.probes import PartitionState, Record
from minikafka.cluster.supervisor import Supervisor
from minikafka.cluster.timeline import Timeline

DEFAULT_TIMEOUT_S = 30.0


class Cluster:
    def __init__(
        self,
        brokers: int = 1,
        *,
        config: Mapping[str, object] | None = None,
        processes: bool = False,
        data_dir: str | PathLike[str] | None = None,
        first_id: int = 1,
        host: str = LOOPBACK,
        port: int = 0,
        advertised_host: str | None = None,
        listeners: Sequence[str] = (),
    ) -> None:
        """Describe a cluster. It starts when its `with` or `async with` block is entered."""
        if not 1 <= brokers <= MAX_BROKERS:
            raise ValueError(f"a cluster has 1 to {MAX_BROKERS} brokers, not {brokers}")
        if not 0 <= first_id < 2**31 - MAX_BROKERS:
            raise ValueError(f"{first_id} cannot be the first broker's id")
        self.timeline = Timeline()
        self._ids = range(first_id, first_id + brokers)
        self._settings = check_cluster_settings(config or {})
        self._processes = processes
        self._data_dir = data_dir
        plans = [ListenerPlan(CLIENT_LISTENER, host, port, advertised_host or host)]
        plans += map(parse_listener, listeners)
        self._listeners = list({plan.name: plan for plan in plans}.values())
        self._running: tuple[LoopThread, Supervisor, ExitStack] | None = None

    def __enter__(self) -> Self:
        if self._running:
            raise ClusterError("The cluster is already running")
        kept = self._data_dir is not None
        with ExitStack() as stack:
            path = self._data_dir
            if path is None:
                path = stack.enter_context(tempfile.TemporaryDirectory(prefix="minikafka-"))
            layout = Layout(
                self._settings, Path(path).absolute(), kept, self._ids[0], self._listeners
            )
            stack.callback(layout.release_ports)
            stack.callback((thread := LoopThread()).close)
            supervisor = Supervisor(layout, self._processes, self.timeline)
            stack.callback(lambda: thread.run(supervisor.shutdown(clean=kept)))
            thread.run(supervisor.start(self._ids))
            self._running = thread, supervisor, stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._running:
            try:
                self._running[2].close()
            finally:
                self._running = None
        self._raise_bugs()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.__exit__)

    # Where it is

    @property
    def bootstrap_servers(self) -> str:
        return self._supervisor.layout.bootstrap_servers()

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

    def partitions(self, topic: str | None = None) -> list[PartitionState]:
        """The leader, replicas and ISR of each partition of a topic, or of all topics."""
        return self._thread.run(self._supervisor.partition_states(topic))

    def leader(self, topic: str, partition: int = 0) -> int | None:
        return self._thread.run(topics.state(self._supervisor, topic, partition)).leader

    def isr(self, topic: str, partition: int = 0) -> set[int]:
        return self._thread.run(topics.state(self._supervisor, topic, partition)).isr

    def records(self, topic: str, partition: int | None = None) -> list[Record]:
        """What a read_committed consumer would read, by partition and then by offset."""
        return self._thread.run(topics.records(self._supervisor, topic, partition))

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

    def _raise_bugs(self) -> None:
        if bugs := self.timeline.bugs:
            self.timeline.bugs = []
            details = "\n".join(f"[{bug.node}] {bug.traceback}" for bug in bugs)
            raise ClusterError(f"A node met a bug in minikafka:\n{details}")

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
