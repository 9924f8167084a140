"""ACLs as they are on the wire, and the ways to set and find them."""

from types import SimpleNamespace

from tests.support.cluster import ClusterClient
from tests.support.logins import log_in
from tests.support.messages import Error
from tests.support.partition import only
from tests.support.waiting import wait_until

AUTHORIZER = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
USER, PASSWORD = "carol", "sings"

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
    deleted = only(connection.call("DeleteAcls", filters=[acl_filter()]).filter_results)
    assert deleted.error_code == Error.NONE
    if deleted.matching_acls:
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
    """Logs every connection in, with PLAIN."""

    def __init__(self, bootstrap_servers, user=USER, password=PASSWORD):
        super().__init__(bootstrap_servers)
        self.login = user, password

    def connect(self, broker_id=None, **options):
        connection = super().connect(broker_id, **options)
        assert log_in(connection, "PLAIN", *self.login).error_code == Error.NONE
        return connection
