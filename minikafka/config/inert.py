"""Settings of groups and of client-metrics subscriptions.

They tune the newer group protocols and client telemetry, which minikafka does not have. They are
checked, kept and described, so that tools which set them work, and they do nothing.
"""

from collections.abc import Mapping

from minikafka.config.setting import Setting, unknown_key


def validate_inert_config(table: Mapping[str, Setting], overrides: Mapping[str, str]) -> None:
    for key, text in overrides.items():
        if key not in table:
            raise unknown_key(next(iter(table.values())).scope, key, table)
        table[key].parse(text)
