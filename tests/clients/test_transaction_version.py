"""Which transaction protocol a client speaks, seen in the requests that it sends."""

import subprocess

import pytest

from minikafka import Cluster

pytestmark = [pytest.mark.clients, pytest.mark.timeout(600)]  # The first test also builds.

ADDING = {"AddPartitionsToTxn", "AddOffsetsToTxn"}
FIRST_VERSIONS = {"Produce": 12, "TxnOffsetCommit": 5, "EndTxn": 5}


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("client", ["franz-go", "java"])
def test_a_client_speaks_the_protocol_of_the_clusters_level(programs, client, level):
    program = programs(client)
    with Cluster(config={"minikafka.transaction.version": level}) as cluster:
        cluster.create_topic("source")
        cluster.create_topic("target")
        cluster.produce("source", ["copied"])
        with cluster.faults.record_requests() as recording:
            command = [*program, cluster.bootstrap_servers, "copy", "source", "target", "group"]
            subprocess.run(command, check=True, timeout=120)
        assert [record.value for record in cluster.records("target")] == [b"copied"]

    sent = {each.api: each.version for each in recording.requests}
    is_new = {api: sent[api] >= first for api, first in FIRST_VERSIONS.items()}
    assert is_new == dict.fromkeys(FIRST_VERSIONS, level == 2)
    assert sent.keys() & ADDING == (ADDING if level == 1 else set())
