"""Metadata and DescribeCluster: the brokers, the topics, and who leads what."""

from uuid import uuid4

import pytest

from tests.support import Error, unique_name, versions

NOT_ASKED = -(2**31)
# Bit sets of AclOperation codes. Without an authorizer, everything that applies is allowed.
TOPIC_OPERATIONS = sum(1 << code for code in (3, 4, 5, 6, 7, 8, 10, 11))
CLUSTER_OPERATIONS = sum(1 << code for code in (5, 7, 8, 9, 10, 11, 12))


def names(response):
    return [topic.name for topic in response.topics]


def test_every_version_describes_a_topic_alike(cluster):
    a, b, c = cluster.broker_ids
    assignments = [[b, c, a], [c, a, b]]
    first, _ = cluster.create_topic(assignments=assignments)

    for version in versions("Metadata"):
        response = cluster.connect().call("Metadata", version, topics=[{"name": first.topic}])

        assert {b.node_id: (b.host, b.port) for b in response.brokers} == cluster.addresses
        (topic,) = response.topics
        assert (topic.error_code, topic.name) == (Error.NONE, first.topic)
        partitions = sorted(topic.partitions, key=lambda partition: partition.partition_index)
        for partition, replicas in zip(partitions, assignments, strict=True):
            assert (partition.error_code, partition.leader_id) == (Error.NONE, replicas[0])
            assert partition.replica_nodes == partition.isr_nodes == replicas
            assert version < 5 or partition.offline_replicas == []
            assert version < 7 or partition.leader_epoch == 0
        assert version < 1 or response.controller_id in cluster.broker_ids
        assert version < 1 or not topic.is_internal
        assert version < 1 or {broker.rack for broker in response.brokers} == {None}
        assert version < 8 or topic.topic_authorized_operations == NOT_ASKED
        assert version < 10 or topic.topic_id == first.topic_id
        assert version < 13 or response.error_code == Error.NONE


def test_brokers_are_named_by_an_address_that_cannot_resolve_to_ipv6(cluster):
    assert [host for host, _ in cluster.addresses.values()] == ["127.0.0.1"] * 3


def test_all_brokers_name_the_same_cluster(cluster):
    (cluster_id,) = {
        cluster.broker(broker_id).call("Metadata", topics=[]).cluster_id
        for broker_id in cluster.broker_ids
    }
    assert cluster_id
    assert cluster.call("DescribeCluster").cluster_id == cluster_id


def test_null_means_all_topics_and_empty_means_none(cluster, partition):
    assert partition.topic in names(cluster.call("Metadata", 1, topics=None))
    assert partition.topic in names(cluster.call("Metadata", topics=None))
    assert names(cluster.call("Metadata", 1, topics=[])) == []


def test_in_v0_empty_means_all_topics(cluster, partition):
    assert partition.topic in names(cluster.call("Metadata", 0, topics=[]))


def test_a_topic_named_twice_is_described_once(cluster, partition):
    response = cluster.call("Metadata", topics=[{"name": partition.topic}] * 2)
    assert names(response) == [partition.topic]


def test_each_topic_has_its_own_id_on_which_all_brokers_agree(cluster, partition):
    ids = {cluster.describe_topic(partition.topic, b).topic_id for b in cluster.broker_ids}
    assert ids == {partition.topic_id}
    assert partition.topic_id not in (None, cluster.create_partition().topic_id)


@pytest.mark.parametrize("version", versions("Metadata", since=12))
def test_a_topic_can_be_found_by_id(cluster, partition, version):
    unknown_id = uuid4()
    wanted = [{"topic_id": partition.topic_id}, {"topic_id": unknown_id}]

    topics = cluster.call("Metadata", version, topics=wanted).topics

    assert {topic.topic_id: (topic.error_code, topic.name) for topic in topics} == {
        partition.topic_id: (Error.NONE, partition.topic),
        unknown_id: (Error.UNKNOWN_TOPIC_ID, None),
    }


def test_once_any_topic_is_given_by_id_names_are_ignored(cluster, partition):
    wanted = [{"topic_id": partition.topic_id}, {"name": unique_name()}]
    assert names(cluster.call("Metadata", topics=wanted)) == [partition.topic]


@pytest.mark.parametrize("version", [10, 11])
def test_before_v12_asking_by_id_is_refused(cluster, partition, version):
    response = cluster.call("Metadata", version, topics=[{"topic_id": partition.topic_id}])
    assert [(topic.error_code, topic.name) for topic in response.topics] == [
        (Error.INVALID_REQUEST, "")
    ]


def test_authorized_operations_come_when_asked_for(cluster, partition):
    response = cluster.call(
        "Metadata",
        10,
        topics=[{"name": partition.topic}],
        include_topic_authorized_operations=True,
        include_cluster_authorized_operations=True,
    )
    assert response.topics[0].topic_authorized_operations == TOPIC_OPERATIONS
    assert response.cluster_authorized_operations == CLUSTER_OPERATIONS


@pytest.mark.parametrize("version", versions("DescribeCluster"))
def test_describe_cluster_agrees_with_metadata(cluster, version):
    response = cluster.call("DescribeCluster", version)

    assert response.error_code == Error.NONE
    assert {b.broker_id: (b.host, b.port) for b in response.brokers} == cluster.addresses
    assert response.controller_id in cluster.broker_ids
    assert response.cluster_authorized_operations == NOT_ASKED
    assert version < 1 or response.endpoint_type == 1


def test_describe_cluster_gives_its_optional_parts(cluster):
    response = cluster.call(
        "DescribeCluster", include_cluster_authorized_operations=True, include_fenced_brokers=True
    )
    assert response.cluster_authorized_operations == CLUSTER_OPERATIONS
    assert [broker.is_fenced for broker in response.brokers] == [False] * 3


@pytest.mark.parametrize(
    ("endpoint_type", "error"),
    [(2, Error.MISMATCHED_ENDPOINT_TYPE), (9, Error.UNSUPPORTED_ENDPOINT_TYPE)],
)
def test_a_broker_describes_only_broker_endpoints(cluster, endpoint_type, error):
    response = cluster.call("DescribeCluster", endpoint_type=endpoint_type)
    assert (response.error_code, response.brokers) == (error, [])
