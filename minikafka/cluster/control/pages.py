"""What the control port serves besides its API. Each page loads its code on first use."""

from minikafka.cluster.cluster import Cluster


def metrics(cluster: Cluster) -> tuple[str, bytes]:
    from minikafka.observe import prometheus

    return prometheus.CONTENT_TYPE, prometheus.render(cluster.metrics())
