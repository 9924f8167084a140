"""Which broker settings can be altered at run time. Mirrors Kafka's DynamicBrokerConfig."""

from collections.abc import Mapping

from minikafka.config.log_config import validate_topic_defaults
from minikafka.config.setting import ConfigError, quote
from minikafka.config.table import (
    BROKER_SETTINGS,
    find_broker_setting,
    is_listener_key,
    validate_broker_values,
)

_CLUSTER_WIDE_LISTENER_SETTINGS = (
    "max.connection.creation.rate",
    "max.connections",
    "num.network.threads",
)


def validate_dynamic_broker_config(settings: Mapping[str, str], per_broker: bool) -> None:
    """Refuse what AlterConfigs refuses for one broker, or for the cluster's default."""
    for key in settings:
        setting = BROKER_SETTINGS.get(key)
        if setting and not setting.dynamic:
            raise ConfigError(f"{key} is read-only: set it at start and restart the broker")
        if setting and "per-listener" in setting.flags:
            raise ConfigError(f"{key} can be altered only as listener.name.LISTENER.{key}")
        if not per_broker and _needs_broker_id(key):
            raise ConfigError(f"{quote(key)} cannot be a cluster-wide default: name one broker")
    validate_broker_values(settings)
    validate_topic_defaults(settings)


def _needs_broker_id(key: str) -> bool:
    setting = find_broker_setting(key)
    if is_listener_key(key):
        return setting is None or setting.name not in _CLUSTER_WIDE_LISTENER_SETTINGS
    return setting is not None and setting.scope == "per-broker"
