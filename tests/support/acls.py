"""A broker that enforces ACLs, ours or Apache Kafka's, and the ways to grant things on it."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import javaproperties

from minikafka.reference.nodes import HOST, free_ports, local_defaults
from minikafka.reference.up import prepare_storage, start_node
from tests.support.cluster import ClusterClient
from tests.support.logins import log_in
from tests.support.messages import Error
from tests.support.partition import only
from tests.support.waiting import wait_until

AUTHORIZER = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
USER, PASSWORD = "alice", "wonderland"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"

ANY = 1
TOPIC, GROUP, CLUSTER, TRANSACTIONAL_ID = range(2, 6)
MATCH, LITERAL, PREFIXED = range(2, 5)
DENY, ALLOW = 2, 3
ALL, READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE = range(2, 9)
CLUSTER_ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS, IDEMPOTENT_WRITE = range(9, 13)
DENIALS = {
    TOPIC: Error.TOPIC_AUTHORIZATION_FAILED,
    GROUP: Error.GROUP_AUTHORIZATION_FAILED,
    CLUSTER: Error.CLUSTER_AUTHORIZATION_FAILED,
    TRANSACTIONAL_ID: Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}


def allow(operation, kind, name="kafka-cluster", pattern=LITERAL, **fields):
    return {
        "resource_type": kind,
        "resource_name": name,
        "resource_pattern_type": pattern,
        "principal": f"User:{USER}",
        "host": "*",
        "operation": operation,
        "permission_type": ALLOW,
    } | fields


def deny(*arguments, **fields):
    return allow(*arguments, **fields, permission_type=DENY)


def acl_filter(**fields):
    codes = "resource_type_filter", "pattern_type_filter", "operation", "permission_type"
    return dict.fromkeys(codes, ANY) | fields


def find_acls(connection, **fields):
    """The ACLs that a filter matches, in the form that `allow` gives."""
    response = connection.call("DescribeAcls", **acl_filter(**fields))
    assert response.error_code == Error.NONE
    return [
        allow(None, each.resource_type, each.resource_name, each.pattern_type) | vars(entry)
        for each in response.resources
        for entry in each.acls
    ]


def set_acls(connection, *acls):
    """Replace all ACLs, and wait until the broker goes by the new ones."""
    deleted = connection.call("DeleteAcls", filters=[acl_filter()])
    assert only(deleted.filter_results).error_code == Error.NONE
    wait_until(lambda: find_acls(connection), lambda found: not found)
    if acls:
        assert error_codes(connection.call("CreateAcls", creations=acls)) == set()
        wait_until(lambda: find_acls(connection), lambda found: len(found) == len(acls))


def error_codes(value):
    """Every error anywhere in a response."""
    if isinstance(value, SimpleNamespace):
        value = list(vars(value).values())
    if isinstance(value, list):
        return set().union(*map(error_codes, value))
    return {value} - {Error.NONE} if isinstance(value, Error) else set()


class UserClient(ClusterClient):
    """Logs every connection in as USER."""

    def connect(self, broker_id=None, **options):
        connection = super().connect(broker_id, **options)
        assert log_in(connection, "PLAIN", USER, PASSWORD).error_code == Error.NONE
        return connection


@contextmanager
def broker_with_acls(implementation, directory):
    """The addresses of one node: for the anonymous super user, and for USER to log in at."""
    admin, users, controller = (f"{HOST}:{port}" for port in free_ports(3))
    settings = {
        **local_defaults(1),
        **AUTHORIZER,
        "super.users": "User:nobody; User:ANONYMOUS",
        "node.id": "1",
        "process.roles": "broker,controller",
        "log.dirs": str(directory / "data"),
        "listeners": f"ADMIN://{admin},USERS://{users},CONTROLLER://{controller}",
        "listener.security.protocol.map": (
            "ADMIN:PLAINTEXT,USERS:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        "inter.broker.listener.name": "ADMIN",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.users.plain.sasl.jaas.config": f'{PLAIN_LOGIN} user_{USER}="{PASSWORD}";',
    }
    with ExitStack() as cleanup:
        if implementation == "kafka":
            start_node(prepare_storage(directory, {1: settings})[1], cleanup)
        else:
            (file := directory / "server.properties").write_text(javaproperties.dumps(settings))
            command = [sys.executable, "-m", "minikafka", "server", file]
            cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)
        wait_until(lambda: _serves(admin), what="the broker to start", timeout_s=100)
        yield admin, users


def _serves(address):
    try:
        with ClusterClient(address) as client:
            return client.broker_ids
    except (TimeoutError, ConnectionError):
        return False
