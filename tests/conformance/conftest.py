import pytest

from tests.support.secured_node import secured_node


@pytest.fixture(scope="session")
def node(pytestconfig, tmp_path_factory):
    """For the tests of logins and of ACLs, as neither can be switched on in a running broker."""
    if pytestconfig.option.bootstrap_server:
        pytest.skip("these tests start a broker of their own")
    with secured_node(pytestconfig.option.broker, tmp_path_factory.mktemp("secured")) as node:
        yield node
