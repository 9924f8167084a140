"""Every node's metrics in one list, for `Cluster.metrics` and `/metrics`."""

import contextlib

from minikafka.cluster import groups
from minikafka.cluster.errors import ClusterError
from minikafka.cluster.node import Node
from minikafka.cluster.supervisor import Supervisor
from minikafka.observe.catalogue import CATALOGUE
from minikafka.observe.metrics import Sample, broker_metrics, controller_metrics
from minikafka.wire.topics import CONSUMER_OFFSETS


class Metrics(list[Sample]):
    """One moment's samples. Each has a `name`, `labels` (always with "broker") and a `value`."""

    def select(self, name: str, **labels: object) -> list[Sample]:
        if name.partition("_")[0] not in CATALOGUE:
            raise ValueError(f"there is no metric {name!r}; docs/metrics.md lists them")
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [each for each in self if each.name == name and each.labels.items() >= wanted]

    def value(self, name: str, **labels: object) -> float:
        """The sum of the samples with this name and these labels."""
        return sum(each.value for each in self.select(name, **labels))


async def collect(supervisor: Supervisor) -> Metrics:
    metrics = Metrics()
    for node in supervisor.nodes:
        samples = []
        with contextlib.suppress(ClusterError):
            samples = await node.call(read_metrics)
        own = {"broker": str(node.spec.party)}
        metrics.append(Sample("Up", own, float(bool(samples))))
        metrics += [each._replace(labels=own | each.labels) for each in samples]
    with contextlib.suppress(ClusterError):
        if await supervisor.partition_states(CONSUMER_OFFSETS):
            for group in await groups.names(supervisor):
                with contextlib.suppress(ClusterError):
                    metrics += await _group_lag(supervisor, group)
    return metrics


def read_metrics(node: Node) -> list[Sample]:
    if node.spec.is_controller:
        return list(controller_metrics(node.controller))
    return list(broker_metrics(node.broker))


async def _group_lag(supervisor: Supervisor, group: str) -> list[Sample]:
    labels = {"broker": str((await groups.home_of(supervisor, group)).leader), "group": group}
    return [
        Sample("ConsumerGroupLag", {**labels, "topic": topic, "partition": str(index)}, lag)
        for (topic, index), lag in (await groups.lag(supervisor, group, None)).items()
    ]
