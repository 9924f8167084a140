"""Well-formed requests with random contents, which name real things often enough to get deep."""

import dataclasses
import typing
from collections import defaultdict
from types import NoneType, SimpleNamespace
from uuid import UUID

from tests.support.batches import TRANSACTIONAL, Record, batch
from tests.support.messages import element_type, plain_name, request_class

TEXTS = ["", "a", "__consumer_offsets", "__transaction_state", "1", "-1", "..", "é\n\0", "x" * 300]
LIKELY = {
    "name": ["a", "a", "b", "retention.ms", "cleanup.policy", "segment.bytes", "range"],
    "resource_name": ["a", "1", ""],
    "resource_type": [2, 4],
    "value": ["1", "compact", "2000000"],
    "protocol_type": ["consumer"],
    "acks": [-1, 1],
    "transaction_timeout_ms": [60_000],
    "broker_id": [1, 2],
    "replica_id": [-1],
    "current_leader_epoch": [-1],
    "member_id": [""],
}
WAITS_MS = [-1, 0, 1, 30]  # So that a request that is not answered soon has hung.


class RequestMaker:
    def __init__(self, random):
        self.random = random
        self.seen = defaultdict(list, {name: list(values) for name, values in LIKELY.items()})

    def fields(self, api, version):
        self.wildness = self.random.choice([0.02, 0.1, 0.5])
        return self._struct(request_class(api, version))

    def learn(self, response):
        """Remember the ids and epochs that the broker hands out."""
        for name, value in vars(response).items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, SimpleNamespace):
                    self.learn(each)
                elif name.endswith(("_id", "_epoch")) and each not in (None, -1, ""):
                    self.seen[name] = [*self.seen[name][-2:], each]

    def _struct(self, schema):
        return {plain_name(field): self._field(field) for field in dataclasses.fields(schema)}

    def _field(self, field):
        options = (field.type, *typing.get_args(field.type))
        likely_null = field.name in ("group_instance_id", "transactional_id")
        if NoneType in options and self.random.random() < (0.5 if likely_null else 0.15):
            return None
        if any(typing.get_origin(each) is tuple for each in options):
            return [self._value(field) for _ in range(self.random.choice([0, 1, 1, 1, 1, 2, 3]))]
        return self._value(field)

    def _value(self, field):
        if dataclasses.is_dataclass(nested := element_type(field)):
            return self._struct(nested)
        choose, kind, name = self.random.choice, field.metadata["kafka_type"], plain_name(field)
        wild = self.random.random() < self.wildness
        if kind == "float64":
            return choose([-1.0, 0.0, 0.5, 1000.0, 1e300])
        if self.seen[name] and not wild:
            return choose(self.seen[name])
        if name.endswith("_ms") and "retention" not in name:
            return choose(WAITS_MS)
        match kind:
            case "string":
                return choose(TEXTS) if wild else "a"
            case "bool":
                return choose([False, True])
            case "uuid":
                return UUID(int=self.random.getrandbits(128))
            case "bytes":
                return self.random.randbytes(choose([0, 1, 20]))
            case "records":
                return self.random.randbytes(choose([0, 70])) if wild else self._batch()
            case "int8" | "int16" | "int32" | "int64" if wild:
                limit = 2 ** (int(kind[3:]) - 1)
                return choose([-limit, -2, -1, 2, 3, limit - 1])
        return choose([0, 0, 1])

    def _batch(self):
        choose = self.random.choice
        producer = {
            "producer_id": choose(self.seen["producer_id"] or [0]),
            "producer_epoch": choose([-1, 2**15 - 1, *self.seen["producer_epoch"]]),
            "base_sequence": choose([0, 0, 1, 2**31 - 1]),
            "flags": choose([0, TRANSACTIONAL]),
        }
        record = Record(b"value", choose([None, b"key"]), timestamp=choose([-1, 0, 10**12]))
        return batch(record, codec=choose(["none", "zstd"]), **choose([{}, producer]))
