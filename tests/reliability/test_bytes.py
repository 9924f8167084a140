"""No bytes make a node raise or hang. For a longer run, set MINIKAFKA_SEEDS to how many."""

import os
from random import Random

import pytest
from kio.serial.errors import OutOfBoundValue

from minikafka import Cluster
from minikafka.wire.api_keys import API_SPECS
from tests.reliability.requests import RequestMaker
from tests.reliability.targets import TARGETS, sample_requests
from tests.support.acls import AUTHORIZER
from tests.support.cluster import ClusterClient
from tests.support.connection import Connection, frame
from tests.support.messages import Error, versions

seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("MINIKAFKA_SEEDS", "2"))))
ROUNDS = {"requests": 3000, "batches": 3000, "segments": 60}
BROKERS_ONLY = ["BrokerRegistration", "BrokerHeartbeat", "AlterPartition", "AllocateProducerIds"]
BROKERS_ONLY += ["AssignReplicasToDirs", "Fetch"]


def mutate(random, data):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        edge = random.choice([b"\x00", b"\x7f", b"\x80", b"\xff"]) * random.choice([1, 1, 2, 4])
        new = random.choice([edge, random.randbytes(1)])
        data[at : at + random.choice([0, len(new), len(new), len(new), 20])] = new
    return bytes(data)


@seeded
@pytest.mark.parametrize("name", TARGETS)
def test_mutated_bytes_are_refused_or_understood(name, seed):
    random, (target, make_samples) = Random(seed), TARGETS[name]
    samples = make_samples(random)
    assert all(map(target, samples))
    outcomes = {target(mutate(random, random.choice(samples))) for _ in range(ROUNDS[name])}
    assert outcomes == {True, False}


@seeded
@pytest.mark.parametrize("authorizer", [{}, AUTHORIZER], ids=["open", "acls"])
def test_random_requests_of_every_api_are_answered(seed, authorizer):
    random = Random(seed)
    maker = RequestMaker(random)
    config = {"group.min.session.timeout.ms": 1} | authorizer
    with Cluster(2, config=config) as cluster, ClusterClient(cluster.bootstrap_servers) as client:
        if authorizer:  # So that requests are allowed, refused, and some of each.
            cluster.grant("ANONYMOUS", "All", topic="a", group="a", transactional_id="a")
            cluster.grant("ANONYMOUS", "Alter")
        cluster.create_topic("a", assignment=[[1, 2], [2, 1]])
        maker.learn(client.call("Metadata", topics=None))
        served = [
            (API_SPECS[each.api_key].name, range(each.min_version, each.max_version + 1))
            for each in client.call("ApiVersions", 0).api_keys
            if each.api_key in API_SPECS
        ]
        # These two take away what the others work on, so they come last.
        final = [each for each in served if each[0] in ("DeleteTopics", "UnregisterBroker")]
        others = (3 if authorizer else 15) * [each for each in served if each not in final]
        random.shuffle(others)
        for api, offered in [*others, *(8 * final), *served]:
            version = random.choice([each for each in offered if api != "Produce" or each >= 3])
            ask(cluster, maker, client.connect(random.choice([1, 1, 1, 2])), api, version)


@seeded
def test_random_requests_to_the_controller_are_answered(seed):
    random = Random(seed)
    maker = RequestMaker(random)
    with Cluster(2) as cluster, ClusterClient(cluster.bootstrap_servers) as client:
        cluster.create_topic("a", assignment=[[1, 2], [2, 1]])
        maker.learn(client.call("Metadata", topics=None))
        cluster.broker(2).stop()  # Its id is free, so some of the registrations succeed.
        ports = cluster._supervisor.layout.internal_ports
        port = next(port for port, party in ports.items() if party == "controller")
        for api in random.choices(BROKERS_ONLY, k=200):
            ask(cluster, maker, Connection("127.0.0.1", port), api, random.choice(versions(api)))


def ask(cluster, maker, connection, api, version):
    fields = maker.fields(api, version)
    with connection:
        connection.send(api, version, **fields)
        try:
            if connection.unanswered:
                maker.learn(connection.receive())
        except OutOfBoundValue:
            pass  # kio cannot read the time -1, which Kafka sends too.
        except Exception as error:
            cluster.raise_bugs()
            raise AssertionError(f"{api} v{version} {fields}") from error


@seeded
def test_mutated_frames_cost_only_their_own_connection(seed):
    random = Random(seed)
    samples = sample_requests(random)
    with Cluster() as cluster, ClusterClient(cluster.bootstrap_servers) as client:
        bystander = client.broker(1)
        for _ in range(150):
            with client.connect(1) as connection:
                connection.socket.sendall(frame(mutate(random, random.choice(samples))))
                assert bystander.call("ApiVersions", 0).error_code == Error.NONE
        assert "Malformed" in cluster.timeline
