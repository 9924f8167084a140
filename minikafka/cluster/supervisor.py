"""Starting, stopping and watching a cluster's nodes. All of it runs on the cluster's own loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from minikafka.cluster import probes
from minikafka.cluster.errors import ClusterError, WaitTimeoutError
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
        self.jumps: list[tuple[int, int]] = []
        self.controller = self._new_runner(layout.controller())

    @property
    def nodes(self) -> list[Runner]:
        return [self.controller, *self.brokers.values()]

    async def start(self, broker_ids: Iterable[int]) -> None:
        for broker_id in broker_ids:
            self.brokers[broker_id] = self._new_runner(self.layout.broker(broker_id))
        # Every lock and port is taken before any node writes a byte.
        await gather(node.open() for node in self.nodes)
        for node in self.nodes if self._processes else ():
            self.layout.write_properties(node.spec)
        await self.controller.call(Node.start)
        await gather(broker.call(Node.start) for broker in self.brokers.values())
        if await self.partition_states():  # Resuming: let replicas rejoin, and lead as before.
            with contextlib.suppress(WaitTimeoutError):
                await self.wait_for_replicas(self.brokers, RESUME_S)
            await self.controller.call(probes.balance_leaders)
        await self.settle()

    async def shutdown(self, *, clean: bool) -> None:
        """Brokers go one by one, so the last holds everything and is the first to lead again."""
        try:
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
            if not self.controller.responsive:
                raise ClusterError(f"{node.spec.name} cannot register while the controller is down")
            # We know that its old process is gone, so its session need not be waited out.
            await self.controller.call(probes.fence, node.spec.id, "it is being restarted")
        try:
            await node.open()
            await self._bring_up_to_date(node)
            await node.call(Node.start)
        except BaseException:
            await node.kill()
            raise
        if node is self.controller:  # It elects only brokers that it has heard from.
            await gather(
                broker.call(probes.heartbeat)
                for broker in self.brokers.values()
                if broker.responsive and probes.CONTROLLER in self.reachable_from(broker)
            )
        await self.settle()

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

    async def _bring_up_to_date(self, node: Runner) -> None:
        await node.call(probes.adopt_jumps, self.jumps)

    def broker(self, broker_id: int) -> Runner:
        if broker_id not in self.brokers:
            raise ValueError(f"there is no broker {broker_id!r}, only {list(self.brokers)}")
        return self.brokers[broker_id]

    def leader_of(self, state: PartitionState) -> Runner:
        if state.leader not in self.brokers:
            raise ClusterError(f"{state.topic}-{state.partition} has no leader")
        return self.brokers[state.leader]

    def reachable_from(self, node: Runner) -> set[int]:
        peers = {probes.CONTROLLER: self.controller, **self.brokers}
        return {peer_id for peer_id, peer in peers.items() if peer.responsive}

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
                for broker in self.brokers.values()
                if broker.responsive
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
            return Runner(spec, self.timeline.record)
        from minikafka.cluster.process import ProcessRunner

        return ProcessRunner(spec, self.timeline.record)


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
