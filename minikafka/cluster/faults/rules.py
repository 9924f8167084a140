"""The faults in force, as plain data that can be sent to a node in another process."""

from collections.abc import Awaitable, Mapping
from typing import Any, Literal, NamedTuple, Protocol

Party = int | Literal["controller", "clients"]  # An int is a broker's id.


class LinkRule(NamedTuple):
    """What happens to bytes on their way from one party to another."""

    source: Party
    target: Party
    cut: bool = False
    delay_ms: float = 0
    bytes_per_second: float | None = None
    id: int = 0


class DiskRule(NamedTuple):
    node: Party
    path: str = ""  # Only files whose path starts with this.
    full: bool = False
    failing: bool = False
    delay_ms: float = 0
    bytes_per_second: float | None = None
    id: int = 0


class RequestRule(NamedTuple):
    action: Literal["fail", "delay", "delay_reply", "lose_reply", "record"]
    api_key: int | None
    topic: str | None
    client_id: str | None
    node: Party | None
    error_code: int = 0
    delay_ms: float = 0
    id: int = 0


class VersionRule(NamedTuple):
    max_versions: Mapping[int, int]  # By API key; -1 hides the API.
    id: int = 0


Rule = LinkRule | DiskRule | RequestRule | VersionRule  # Each has the id of its fault.


class RecordedRequest(NamedTuple):
    time_ms: int
    broker: Party
    api: str
    version: int
    client_id: str
    topics: list[str]
    body: dict[str, Any]  # Kafka's field names in snake case. Records appear as their size.


class Tally(Protocol):
    """How a node reaches the cluster, which counts each fault's hits across all nodes."""

    def hit(self, fault_id: int) -> None: ...

    def claim(self, fault_id: int, request: RecordedRequest) -> Awaitable[bool]:
        """Count a hit, unless the fault has had all that it was given."""
