"""Ready-made settings for the Python clients, none of which is imported here.

They shorten waits, and start a new group at the beginning. What decides whether records are lost
or duplicated (acks, idempotence, retries, commits, session timeouts) keeps the client's default.
"""

from typing import Any, Literal, get_args

Library = Literal["kafka-python", "confluent-kafka", "aiokafka"]
Role = Literal["producer", "consumer", "admin"]

_PYTHON_CONSUMER = {
    "auto_offset_reset": "earliest",
    "fetch_max_wait_ms": 50,
    "heartbeat_interval_ms": 100,  # A member learns of a rebalance from its next heartbeat.
}
_FOR_ALL: dict[Library, dict[str, object]] = {
    "kafka-python": {
        "retry_backoff_ms": 10,
        "reconnect_backoff_ms": 10,
        "reconnect_backoff_max_ms": 100,
    },
    "confluent-kafka": {
        "retry.backoff.ms": 10,
        "retry.backoff.max.ms": 100,
        "reconnect.backoff.ms": 10,
        "reconnect.backoff.max.ms": 100,
        # Otherwise librdkafka takes a second or two to look for a dead leader's successor.
        "topic.metadata.refresh.interval.ms": 100,
        "metadata.max.age.ms": 900_000,  # Its default, which would shrink with the line above.
    },
    "aiokafka": {"retry_backoff_ms": 10},
}
_FOR_CONSUMERS: dict[Library, dict[str, object]] = {
    "kafka-python": _PYTHON_CONSUMER,
    "confluent-kafka": {
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 50,
        "fetch.error.backoff.ms": 10,
        "heartbeat.interval.ms": 100,
    },
    "aiokafka": _PYTHON_CONSUMER,
}


def client_config(
    bootstrap_servers: str, library: Library, role: Role, group_id: str | None
) -> dict[str, Any]:
    for given, kind in (library, Library), (role, Role):
        if given not in get_args(kind):
            raise ValueError(f"{given!r} is not one of {', '.join(get_args(kind))}")
    if group_id is not None and role != "consumer":
        raise ValueError("only a consumer has a group_id")
    separator = "." if library == "confluent-kafka" else "_"
    config = {f"bootstrap{separator}servers": bootstrap_servers, **_FOR_ALL[library]}
    if role == "consumer":
        config |= _FOR_CONSUMERS[library]
    if group_id is not None:
        config[f"group{separator}id"] = group_id
    return config
