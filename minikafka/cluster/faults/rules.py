"""The faults in force, as plain data that can be sent to a node in another process."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

Party = int | Literal["controller", "clients"]  # An int is a broker's id.


class LinkRule(NamedTuple):
    """What happens to bytes on their way from one party to another."""

    source: Party
    target: Party
    cut: bool = False
    delay_ms: float = 0
    bytes_per_second: float | None = None


class DiskRule(NamedTuple):
    node: Party
    path: str = ""  # Only files whose path starts with this.
    full: bool = False
    failing: bool = False
    delay_ms: float = 0
    bytes_per_second: float | None = None


class RequestRule(NamedTuple):
    id: int
    action: Literal["fail", "delay", "delay_reply", "lose_reply", "record"]
    api_key: int | None
    topic: str | None
    client_id: str | None
    node: Party | None
    error_code: int = 0
    delay_ms: float = 0


class VersionRule(NamedTuple):
    max_versions: Mapping[int, int]  # By API key; -1 hides the API.


Rule = LinkRule | DiskRule | RequestRule | VersionRule


class RecordedRequest(NamedTuple):
    time_ms: int
    broker: Party
    api: str
    version: int
    client_id: str
    topics: list[str]
    body: dict[str, Any]  # Kafka's field names in snake case. Records appear as their size.


# Asks the cluster, which counts across brokers, whether a rule still applies to this request.
Claim = Callable[[int, RecordedRequest], Awaitable[bool]]
