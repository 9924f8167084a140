"""When a log is synced. The recovery point, which is checkpointed, says how far that has got."""

import pytest

from minikafka import Cluster
from tests.support import ClusterClient, wait_until


@pytest.mark.parametrize(
    ("config", "synced"),
    [
        ({}, 0),
        ({"flush.messages": 2}, 4),
        ({"flush.ms": 1}, 5),
        ({"internal.segment.bytes": 250}, 3),
    ],
    ids=["never", "flush.messages", "flush.ms", "on-roll"],
)
def test_a_log_is_synced_as_its_settings_say(tmp_path, config, synced):
    def checkpoint():
        cluster.clock.advance(seconds=6)
        return (tmp_path / "broker-1" / "recovery-point-offset-checkpoint").read_text()

    with Cluster(data_dir=tmp_path) as cluster, ClusterClient(cluster.bootstrap_servers) as client:
        partition = client.create_partition(config)
        for _ in range(5):
            partition.append(b"value")
        wait_until(checkpoint, lambda text: text == f"0\n1\n{partition.topic} 0 {synced}\n")
