"""Kafka's own command-line tools, against a cluster of three brokers."""

import json
import subprocess

import pytest

from minikafka.reference import tool_command
from tests.support import unique_name, wait_until
from tests.support.admin import TOPIC, reassign, setting, state

pytestmark = pytest.mark.java


@pytest.fixture
def tool(bootstrap_servers):
    def run(name, arguments):
        command = tool_command(name, "--bootstrap-server", bootstrap_servers, *arguments.split())
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_topics(tool):
    topic = f"--topic {unique_name()}"
    assert "Created topic" in tool("topics", f"--create {topic} --replication-factor 3")
    tool("topics", f"--alter {topic} --partitions 4")
    assert "PartitionCount: 4\tReplicationFactor: 3" in tool("topics", f"--describe {topic}")
    assert tool("topics", f"--describe {topic} --under-replicated-partitions") == ""


def test_configs(tool, partition):
    tool("configs", f"--topic {partition.topic} --alter --add-config segment.ms=99999")
    assert setting(partition.connection, TOPIC, partition.topic, "segment.ms").value == "99999"
    described = tool("configs", f"--broker {partition.leader} --describe --all")
    assert (
        "num.io.threads=8 sensitive=false synonyms={DEFAULT_CONFIG:num.io.threads=8}" in described
    )


def test_log_dirs_and_offsets(tool, partition):
    topic = partition.topic
    partition.append(b"a")
    assert f'"partition":"{topic}-0"' in tool("log-dirs", f"--describe --topic-list {topic}")
    for time, offset in (-1, 1), (-2, 0), (-3, 0):
        assert tool("get-offsets", f"--topic {topic} --time {time}") == f"{topic}:0:{offset}\n"


def test_reassign_partitions(tool, cluster, partition, tmp_path):
    heir = next(each for each in cluster.broker_ids if each != partition.leader)
    (file := tmp_path / "plan.json").write_text(
        json.dumps({"topics": [{"topic": partition.topic}]})
    )
    generate = f"--generate --topics-to-move-json-file {file} --broker-list {heir}"
    file.write_text(tool("reassign-partitions", generate).strip().splitlines()[-1])
    plan = f"--reassignment-json-file {file}"
    assert "Successfully started" in tool(
        "reassign-partitions", f"{plan} --execute --throttle 9999999"
    )
    wait_until(lambda: state(cluster.broker(), partition.topic).replica_nodes == [heir])
    assert "is completed" in tool("reassign-partitions", f"{plan} --verify")


def test_leader_election(tool, replicated_partition):
    p = replicated_partition
    reassign(p.connection, p.topic, p.replicas[::-1])
    output = tool("leader-election", f"--election-type preferred --topic {p.topic} --partition 0")
    assert "Successfully completed leader election" in output


def test_metadata_quorum(tool, cluster):
    observers = tool("metadata-quorum", "describe --status").partition("CurrentObservers:")[2]
    assert sorted(each["id"] for each in json.loads(observers)) == cluster.broker_ids
