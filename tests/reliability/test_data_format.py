"""A data directory of format 1 opens whole. Broker 2 was killed; the others stopped cleanly."""

import shutil
from pathlib import Path

import pytest

from minikafka import Cluster
from tests.fixtures.make_data_directory import CONFIG
from tests.support.batches import CODECS
from tests.support.cluster import ClusterClient
from tests.support.transactions import Transactor
from tests.support.waiting import wait_until

ARCHIVE = Path(__file__).parents[1] / "fixtures/format-1.tar.xz"
VALUES = {
    "plain": {offset: codec.encode() for offset, codec in enumerate(CODECS)},
    "idempotent": {0: b"first", 1: b"second"},
    "transactional": {0: b"committed"},
    "compacted": {1: b"kept", 2: b"new", 3: b"dirty"},
}


@pytest.fixture
def opened(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    with (
        Cluster(3, config=CONFIG, data_dir=tmp_path) as cluster,
        ClusterClient(cluster.bootstrap_servers) as client,
    ):
        yield cluster, client


def values(cluster, topic, count):
    return {record.offset: record.value for record in cluster.wait_for_records(topic, count)}


def test_every_replica_has_every_record_without_repair(opened):
    cluster, _ = opened
    assert {each.topic for each in cluster.partitions() if each.topic[0] != "_"} == VALUES.keys()
    for topic, expected in VALUES.items():
        for broker_id in 2, 3, 1:
            cluster.faults.move_leader(topic, to=broker_id)
            assert values(cluster, topic, len(expected)) == expected
    assert [e.node for e in cluster.timeline if "was not clean" in e.message] == ["broker-2"]
    for repair in "Dropped", "Rebuilding", "Truncating", "damaged", "has lost":
        assert repair not in cluster.timeline


def test_settings_offsets_producers_and_transactions_carry_on(opened):
    cluster, client = opened
    resource = {"resource_type": 2, "resource_name": "plain", "configuration_keys": None}
    settings = client.call("DescribeConfigs", resources=[resource]).results[0].configs
    assert {each.name: each.value for each in settings}["max.message.bytes"] == "123456"
    record = client.wait_for_topic("plain")[0].records()[-1]
    assert (record.key, record.headers, record.timestamp) == (b"key", (("header", b"1"),), 1234)
    assert wait_until(lambda: cluster.committed_offsets("billing")) == {("plain", 0): 3}

    idempotent = client.wait_for_topic("idempotent")[0]
    producer = {"producer_id": idempotent.batches()[0].producer_id, "producer_epoch": 0}
    assert idempotent.append(b"second", base_sequence=1, **producer) == 1  # A retry.

    successor = Transactor(client, "payments")  # This aborts the open one, unless time has.
    successor.write(client.wait_for_topic("transactional")[0], b"later")
    successor.finish(True)
    assert values(cluster, "transactional", 2) == {0: b"committed", 6: b"later"}
