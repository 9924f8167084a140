"""These tests have a broker of their own, as ACLs cannot be switched on in a running one."""

from dataclasses import replace
from functools import partial

import pytest

from tests.support.acls import UserClient, broker_with_acls, set_acls
from tests.support.cluster import ClusterClient


@pytest.fixture(scope="session")
def addresses(pytestconfig, tmp_path_factory):
    if pytestconfig.option.bootstrap_server:
        pytest.skip("these tests start a broker of their own")
    with broker_with_acls(pytestconfig.option.broker, tmp_path_factory.mktemp("acls")) as both:
        yield both


@pytest.fixture
def cluster(addresses):
    """As the super user sees it, with no ACLs."""
    with ClusterClient(addresses[0]) as client:
        set_acls(client.broker())
        yield client


@pytest.fixture
def user(addresses):
    with UserClient(addresses[1]) as client:
        yield client


@pytest.fixture
def grant(cluster):
    """Replaces all ACLs with those given."""
    return partial(set_acls, cluster.broker())


@pytest.fixture
def pair(cluster, user):
    """The partitions of two new topics, as the user reaches them."""
    return [replace(cluster.create_partition(), connection=user.broker()) for _ in range(2)]
