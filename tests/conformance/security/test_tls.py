"""Who a certificate makes a client."""

import ssl

import pytest

from tests.support import Connection, Error


def answer_to(connection):
    """Only the super users may ask this."""
    return connection.call("DescribeUserScramCredentials", users=[]).error_code


@pytest.mark.parametrize("listener", ["MUTUAL", "OPTIONAL"])
def test_a_mapping_rule_makes_a_name_of_the_subject(node, listener):
    assert answer_to(node.connect(listener, "ALICE")) == Error.NONE


def test_by_default_the_name_is_the_whole_subject(node):
    assert answer_to(node.connect("MUTUAL", "odd")) == Error.NONE


def test_a_client_without_a_requested_certificate_is_anonymous(node):
    assert answer_to(node.connect("OPTIONAL")) == Error.CLUSTER_AUTHORIZATION_FAILED


@pytest.mark.parametrize("certificate", [None, "stranger"])
def test_a_required_certificate_must_be_shown_and_trusted(node, certificate):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        node.connect("MUTUAL", certificate).call("ApiVersions", 0)


def test_a_certificate_does_not_stand_in_for_a_login(node):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        answer_to(node.connect("BOTH", "ALICE"))


def test_plaintext_gets_no_answer(node):
    with (
        Connection("127.0.0.1", node.ports["OPTIONAL"]) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.call("ApiVersions", 0)
