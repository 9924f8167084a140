from dataclasses import replace
from functools import partial

import pytest

from tests.support.acls import UserClient, set_acls


@pytest.fixture
def cluster(node):
    """As the super user sees it, with no ACLs."""
    with UserClient(node.address, "alice", "wonder") as client:
        set_acls(client.broker())
        yield client


@pytest.fixture
def user(node):
    with UserClient(node.address) as client:
        yield client


@pytest.fixture
def grant(cluster):
    """Replaces all ACLs with those given."""
    return partial(set_acls, cluster.broker())


@pytest.fixture
def pair(cluster, user):
    """The partitions of two new topics, as the user reaches them."""
    return [replace(cluster.create_partition(), connection=user.broker()) for _ in range(2)]
