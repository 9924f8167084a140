"""CreateTopics: placement, settings, and everything that it refuses."""

from collections import Counter

import pytest

from tests.support import Error, unique_name, versions
from tests.support.partition import only

DYNAMIC_TOPIC_CONFIG, DEFAULT_CONFIG = 1, 5


def topic(name=None, partitions=1, replication_factor=1, *, assignments=(), config=()):
    return {
        "name": unique_name() if name is None else name,
        "num_partitions": partitions,
        "replication_factor": replication_factor,
        "assignments": [{"partition_index": i, "broker_ids": ids} for i, ids in assignments],
        "configs": [{"name": key, "value": value} for key, value in config],
    }


def create(cluster, wanted, version=None, **fields):
    return only(cluster.call("CreateTopics", version, topics=[wanted], **fields).topics)


def assert_refused(cluster, wanted, error):
    for validate_only in True, False:
        result = create(cluster, wanted, validate_only=validate_only)
        assert (result.name, result.error_code) == (wanted["name"], error)
        assert result.error_message
        assert (result.topic_id, result.num_partitions, result.replication_factor) == (None, -1, -1)


@pytest.mark.parametrize("version", versions("CreateTopics"))
def test_every_version_creates(cluster, version):
    wanted = topic(partitions=2, replication_factor=2)

    result = create(cluster, wanted, version)

    assert (result.name, result.error_code) == (wanted["name"], Error.NONE)
    assert result.error_message is None
    partitions = cluster.wait_for_topic(result.name)
    assert [len(set(partition.replicas)) for partition in partitions] == [2, 2]
    assert version < 5 or (result.num_partitions, result.replication_factor) == (2, 2)
    assert version < 7 or result.topic_id == partitions[0].topic_id


def test_any_broker_takes_the_request(cluster):
    for broker_id in cluster.broker_ids:
        response = cluster.broker(broker_id).call("CreateTopics", topics=[topic()])
        assert only(response.topics).error_code == Error.NONE


def test_minus_one_means_the_brokers_default(cluster):
    result = create(cluster, topic(partitions=-1, replication_factor=-1))
    assert (result.num_partitions, result.replication_factor) == (1, 1)


def test_leaders_are_spread_evenly(cluster):
    partitions = cluster.create_topic(partitions=6, replication_factor=2)

    assert Counter(p.leader for p in partitions) == dict.fromkeys(cluster.broker_ids, 2)
    assert all(partition.leader == partition.replicas[0] for partition in partitions)


def test_an_assignment_is_followed_in_any_order(cluster):
    a, b, c = cluster.broker_ids

    result = create(cluster, topic(None, -1, -1, assignments=[(1, [a, c]), (0, [c, b])]))

    assert (result.num_partitions, result.replication_factor) == (2, 2)
    assert [p.replicas for p in cluster.wait_for_topic(result.name)] == [(c, b), (a, c)]


def test_the_result_lists_settings_with_their_sources(cluster):
    result = create(cluster, topic(config=[("retention.ms", "1234567")]))

    settings = {entry.name: (entry.value, entry.config_source) for entry in result.configs}
    assert settings["retention.ms"] == ("1234567", DYNAMIC_TOPIC_CONFIG)
    assert settings["cleanup.policy"] == ("delete", DEFAULT_CONFIG)
    assert settings["max.message.bytes"] == ("1048588", DEFAULT_CONFIG)
    assert not any(entry.read_only or entry.is_sensitive for entry in result.configs)


def test_validate_only_creates_nothing(cluster):
    wanted = topic(partitions=3)

    result = create(cluster, wanted, validate_only=True)

    assert (result.error_code, result.num_partitions) == (Error.NONE, 3)
    assert create(cluster, wanted).error_code == Error.NONE


def test_the_longest_name_and_every_legal_character_work(cluster):
    (partition,) = cluster.create_topic(unique_name("aZ09._-").ljust(249, "x"))
    assert partition.append(b"a") == 0


def test_a_name_can_be_taken_once(cluster, partition):
    assert_refused(cluster, topic(partition.topic), Error.TOPIC_ALREADY_EXISTS)


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../up", "a b", "é", "nul\0", "x" * 250], ids=lambda n: ascii(n[:5])
)
def test_an_illegal_name_is_refused(cluster, name):
    assert_refused(cluster, topic(name), Error.INVALID_TOPIC_EXCEPTION)


def test_names_that_differ_only_by_dot_and_underscore_collide(cluster):
    name = unique_name("a.b")
    cluster.create_topic(name)
    assert_refused(cluster, topic(name.replace(".", "_")), Error.INVALID_TOPIC_EXCEPTION)


def test_the_metadata_logs_name_is_reserved(cluster):
    assert_refused(cluster, topic("__cluster_metadata"), Error.INVALID_REQUEST)


@pytest.mark.parametrize(
    ("partitions", "replication_factor", "error"),
    [
        (0, 1, Error.INVALID_PARTITIONS),
        (-2, 1, Error.INVALID_PARTITIONS),
        (1, 0, Error.INVALID_REPLICATION_FACTOR),
        (1, -2, Error.INVALID_REPLICATION_FACTOR),
        (1, 4, Error.INVALID_REPLICATION_FACTOR),
        (0, 0, Error.INVALID_REPLICATION_FACTOR),
        (2**31 - 1, 1, Error.POLICY_VIOLATION),
    ],
)
def test_an_impossible_shape_is_refused(cluster, partitions, replication_factor, error):
    assert_refused(cluster, topic(None, partitions, replication_factor), error)


def test_an_impossible_assignment_is_refused(cluster):
    a, b, _ = cluster.broker_ids
    for assignments in [
        [(0, [])],
        [(0, [a, a])],
        [(0, [a, 999])],
        [(0, [a]), (1, [a, b])],
        [(0, [a]), (2, [b])],
        [(1, [a])],
    ]:
        wanted = topic(None, -1, -1, assignments=assignments)
        assert_refused(cluster, wanted, Error.INVALID_REPLICA_ASSIGNMENT)


@pytest.mark.parametrize("shape", [(1, -1), (-1, 1)])
def test_an_assignment_excludes_a_shape(cluster, shape):
    wanted = topic(None, *shape, assignments=[(0, cluster.broker_ids[:1])])
    assert_refused(cluster, wanted, Error.INVALID_REQUEST)


@pytest.mark.parametrize(
    "setting",
    [
        ("no.such.setting", "1"),
        ("log.retention.ms", "1"),
        ("retention.ms", "soon"),
        ("retention.ms", "-2"),
        ("retention.ms", None),
        ("segment.bytes", "1048575"),
        ("min.insync.replicas", "0"),
        ("cleanup.policy", "shred"),
        ("compression.type", "none"),
        ("message.timestamp.type", "createtime"),
        ("unclean.leader.election.enable", "yes"),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused(cluster, setting):
    assert_refused(cluster, topic(config=[setting]), Error.INVALID_CONFIG)


def test_topics_of_one_request_succeed_and_fail_apart(cluster):
    good, bad, twice = topic(), topic(partitions=0), topic()

    results = cluster.call("CreateTopics", topics=[twice, good, bad, twice]).topics

    assert len(results) == 3
    assert {result.name: result.error_code for result in results} == {
        good["name"]: Error.NONE,
        bad["name"]: Error.INVALID_PARTITIONS,
        twice["name"]: Error.INVALID_REQUEST,
    }
    cluster.wait_for_topic(good["name"])
    assert cluster.describe_topic(twice["name"]).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
