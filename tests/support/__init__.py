"""What tests share: ways to start a cluster, and a Kafka client that owes nothing to ours."""

from tests.support.batches import CODECS, Record, batch, now_ms, parse_batches
from tests.support.cluster import ClusterClient, unique_name
from tests.support.connection import Connection, ConnectionClosedError
from tests.support.launch import set_flags, up
from tests.support.messages import Error, versions
from tests.support.partition import Partition, fetch_fields, produce_fields
from tests.support.waiting import wait_until

__all__ = [
    "CODECS",
    "ClusterClient",
    "Connection",
    "ConnectionClosedError",
    "Error",
    "Partition",
    "Record",
    "batch",
    "fetch_fields",
    "now_ms",
    "parse_batches",
    "produce_fields",
    "set_flags",
    "unique_name",
    "up",
    "versions",
    "wait_until",
]
