"""Starting, stopping and watching a cluster's nodes. All of it runs on the cluster's own loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from minikafka.cluster import probes
from minikafka.cluster.errors import ClusterError, WaitTimeoutError
from minikafka.cluster.faults.registry import FaultRegistry, FaultState, name_of
from minikafka.cluster.faults.rules import Party
from minikafka.cluster.layout import Layout, NodeSpec
from minikafka.cluster.node import Node
from minikafka.cluster.probes import PartitionState
from minikafka.cluster.runner import Runner
from minikafka.cluster.timeline import Timeline
from minikafka.wire.codec import RequestMessage, Response

T = TypeVar("T")

SETTLE_MS = 1000
RESUME_S = 10
STOP_S = 60
MAX_POLL_S = 0.02


class Supervisor:
    def __init__(self, layout: Layout, processes: bool, timeline: Timeline) -> None:
        self.layout = layout
        self.brokers: dict[int, Runner] = {}
        self._processes = processes
        self.timeline = timeline
        self.faults = FaultRegistry(timeline)
        self.jumps: list[tuple[int, int]] = []
        self.controller = self._new_runner(layout.controller())

    @property
    def nodes(self) -> list[Runner]:
        return [self.controller, *self.brokers.values()]

    async def start(self, broker_ids: Iterable[int]) -> None:
        self._all_broker_ids = list(broker_ids)
        for broker_id in self._all_broker_ids:
            self.brokers[broker_id] = self._new_runner(self.layout.broker(broker_id))
        # Every lock and port is taken before any node writes a byte.
        await gather(node.open() for node in self.nodes)
        await self._publish_faults()
        for node in self.nodes if self._processes else ():
            self.layout.write_properties(node.spec)
        await self.controller.call(Node.start)
        await gather(map(self._start, self.brokers.values()))
        if await self.partition_states():  # Resuming: let replicas rejoin, and lead as before.
            with contextlib.suppress(WaitTimeoutError):
                await self.wait_for_replicas(self.brokers, RESUME_S)
            await self.controller.call(probes.balance_leaders)
        await self.settle()

    async def shutdown(self, *, clean: bool) -> None:
        """Brokers go one by one, so the last holds everything and is the first to lead again."""
        self.faults.active.clear()
        try:
            if clean:
                await self._publish_faults()
            for node in reversed(self.nodes) if clean else ():
                if node.running:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(node.stop(), STOP_S)
        finally:
            await gather(node.kill() for node in self.nodes if node.was_opened)

    async def start_node(self, node: Runner) -> None:
        if node.running:
            raise ClusterError(f"{node.spec.name} is already running")
        if node is not self.controller:
            if not self.controller.responsive or self.faults.is_cut(node.spec.id, "controller"):
                raise ClusterError(f"{node.spec.name} cannot start without reaching the controller")
            # We know that its old process is gone, so its session need not be waited out.
            await self.controller.call(probes.fence, node.spec.id, "it is being restarted")
        try:
            await node.open()
            await self._bring_up_to_date(node)
            await self._start(node)
        except BaseException:
            await node.kill()
            raise
        if node is self.controller:  # It elects only brokers that it has heard from.
            await gather(broker.call(probes.heartbeat) for broker in self._in_touch())
        self.faults.forget_downing(node.spec.party)
        await self.settle()

    async def _start(self, node: Runner) -> None:
        """A bug in any node may mean that this one will never be ready."""
        starting = asyncio.ensure_future(node.call(Node.start))
        try:
            while not (await asyncio.wait([starting], timeout=1))[0]:
                self.timeline.raise_bugs()
            starting.result()
        finally:
            starting.cancel()

    async def stop_node(self, node: Runner) -> None:
        if node.running:
            self.timeline.note(f"Stopping {node.spec.name}")
            await node.stop()
            await self.settle()

    async def kill_node(self, node: Runner, *, detect: bool) -> None:
        if node.running:
            self.timeline.note(f"Killing {node.spec.name}")
            await node.kill()
        if detect and self.controller.responsive:
            await self.controller.call(probes.fence, node.spec.id, "it was killed")
            await self.settle()

    async def pause_node(self, node: Runner) -> None:
        if not node.running:
            raise ClusterError(f"{node.spec.name} is not running")
        self.timeline.note(f"Pausing {node.spec.name}")
        await node.pause()

    async def resume_node(self, node: Runner) -> None:
        if node.paused:
            self.timeline.note(f"Resuming {node.spec.name}")
            await node.resume()
            await self._bring_up_to_date(node)
            self.faults.forget_downing(node.spec.party)
            if node in self._in_touch():
                await node.call(probes.heartbeat)
            await self.settle()

    async def _bring_up_to_date(self, node: Runner) -> None:
        """It has missed whatever was done to the cluster while it was down or paused."""
        await node.call(probes.adopt_jumps, self.jumps)
        await node.call(Node.obey, self.faults.rules(), self.layout.internal_ports)

    async def add_broker(self) -> int:
        broker_id = max(self._all_broker_ids) + 1
        self._all_broker_ids.append(broker_id)
        self.brokers[broker_id] = self._new_runner(self.layout.broker(broker_id))
        try:
            await self._publish_faults()
            await self.start_node(self.brokers[broker_id])
        except BaseException:
            self.forget_broker(broker_id)
            raise
        return broker_id

    def forget_broker(self, broker_id: int) -> None:
        del self.brokers[broker_id]
        self.faults.forget_downing(broker_id)
        for addresses in self.layout.addresses.values():
            del addresses[broker_id]

    async def inject(self, fault: FaultState) -> None:
        if fault.downs is None:
            self.timeline.note(f"Fault {fault.id}: {fault.description}")
        self.faults.active[fault.id] = fault
        await self._publish_faults()

    async def undo(self, fault: FaultState) -> None:
        if fault.id in self.faults.active and fault.downs is not None:
            await self._revive(self.node(fault.downs))
        elif self.faults.active.pop(fault.id, None):
            self.timeline.note(f"Fault {fault.id} is undone")
            await self._publish_faults()
            if fault.on_undo:
                await fault.on_undo()

    async def undo_all(self) -> None:
        """Links and disks first, as nodes need them to start. Leaders last, as they need nodes."""
        faults = list(reversed(self.faults.active.values()))
        for fault in faults:
            if fault.rules:
                await self.undo(fault)
        for node in self.nodes:
            await self._revive(node)
        for fault in faults:
            await self.undo(fault)

    async def _revive(self, node: Runner) -> None:
        await (self.resume_node(node) if node.running else self.start_node(node))

    async def _publish_faults(self) -> None:
        rules, ports = self.faults.rules(), self.layout.internal_ports
        await gather(node.call(Node.obey, rules, ports) for node in self.nodes if node.responsive)

    async def drop_connections(self, broker_id: int | None, peer: Party) -> None:
        brokers = list(self.brokers.values()) if broker_id is None else [self.broker(broker_id)]
        self.timeline.note(f"Dropping connections with {name_of(peer)}")
        for broker in brokers:
            if broker.responsive:
                await broker.call(Node.drop_connections, peer)
            if isinstance(peer, int) and self.broker(peer).responsive:  # Those that it dialled.
                await self.broker(peer).call(Node.drop_connections, broker.spec.id)

    def node(self, party: Party) -> Runner:
        return self.controller if party == "controller" else self.broker(party)

    def broker(self, broker_id: object) -> Runner:
        if not isinstance(broker_id, int) or broker_id not in self.brokers:
            raise ValueError(f"there is no broker {broker_id!r}, only {list(self.brokers)}")
        return self.brokers[broker_id]

    def any_broker(self) -> Runner:
        for broker in self._in_touch():
            return broker
        raise ClusterError("No broker is running and in touch with the controller")

    def leader_of(self, state: PartitionState) -> Runner:
        if state.leader not in self.brokers:
            raise ClusterError(f"{state.topic}-{state.partition} has no leader")
        return self.brokers[state.leader]

    def reachable_from(self, node: Runner) -> set[Party]:
        peers = (peer.spec.party for peer in self.nodes if peer.responsive and node.responsive)
        return {peer for peer in peers if not self.faults.is_cut(node.spec.party, peer)}

    def _in_touch(self) -> list[Runner]:
        """The brokers that can talk to the controller."""
        reachable = self.reachable_from(self.controller)
        return [broker for broker_id, broker in self.brokers.items() if broker_id in reachable]

    async def decide(self, request: RequestMessage[Response]) -> Response:
        """Have the controller carry out an admin request, and the brokers learn of it."""
        response: Response = await self.controller.call(probes.decide, request)
        await self.settle()
        return response

    async def settle(self) -> None:
        """Wait until the brokers have heard what the controller has decided, if they can."""
        if self.controller.responsive:
            offset = await self.controller.call(probes.metadata_offset)
            await gather(
                broker.call(probes.reach_metadata_offset, offset, SETTLE_MS)
                for broker in self._in_touch()
            )

    async def partition_states(self, topic: str | None = None) -> list[PartitionState]:
        """As the controller has them, or while it is down as the best-informed broker does."""
        source = self.controller
        if not source.responsive:
            brokers = [broker for broker in self.brokers.values() if broker.responsive]
            offsets = await gather(broker.call(probes.metadata_offset) for broker in brokers)
            source = brokers[offsets.index(max(offsets))] if brokers else source
        return await source.call(probes.partition_states, topic)

    async def wait_for_replicas(
        self, broker_ids: Iterable[int], timeout_s: float, topic: str | None = None
    ) -> None:
        """Wait until these brokers are in the ISR of every partition that they hold."""

        async def missing() -> list[str]:
            return [
                f"broker {broker_id} is outside the ISR of {state.topic}-{state.partition}"
                for state in await self.partition_states(topic)
                for broker_id in broker_ids
                if broker_id in state.replicas and broker_id not in state.isr
            ]

        await wait_until(missing, lambda seen: not seen, "replicas to catch up", timeout_s)

    def _new_runner(self, spec: NodeSpec) -> Runner:
        if not self._processes:
            return Runner(spec, self.timeline.record, self.faults.claim)
        from minikafka.cluster.process import ProcessRunner

        return ProcessRunner(spec, self.timeline.record, self.faults.claim)


async def wait_until(
    look: Callable[[], Awaitable[T]],
    condition: Callable[[T], object],
    what: str,
    timeout_s: float,
    describe: Callable[[T], str] = str,
) -> T:
    loop = asyncio.get_running_loop()
    deadline, pause_s = loop.time() + timeout_s, 0.001
    while not condition(seen := await look()):
        if loop.time() >= deadline:
            raise WaitTimeoutError(f"Waited {timeout_s:g} s for {what}; saw {describe(seen)}")
        await asyncio.sleep(pause_s)
        pause_s = min(1.5 * pause_s, MAX_POLL_S)
    return seen


async def gather(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Unlike asyncio's, this leaves nothing running when one call fails."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
