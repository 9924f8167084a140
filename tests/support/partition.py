"""One partition, as a producer and a consumer see it."""

from dataclasses import dataclass
from uuid import UUID

from tests.support.batches import batch, parse_batches
from tests.support.connection import Connection
from tests.support.messages import Error

LATEST, EARLIEST, MAX_TIMESTAMP = -1, -2, -3
EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING_UPLOAD = -4, -5, -6
READ_COMMITTED = 1
NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Partition:
    """Requests go over `connection`, to the leader, and return this partition's part of the reply.

    Use `dataclasses.replace` to ask another broker, or about a partition that does not exist.
    """

    topic: str
    topic_id: UUID
    index: int
    leader: int
    leader_epoch: int
    replicas: tuple[int, ...]
    connection: Connection

    def append(self, *records, **options):
        """Write one batch, with the arguments of `batch`, and return its base offset."""
        response = self.produce(batch(*records, **options))
        assert response.error_code == Error.NONE
        return response.base_offset

    def produce(self, records, version=None, **fields):
        response = self.connection.call(
            "Produce", version, **produce_fields({self: records}, **fields)
        )
        return only(only(response.responses).partition_responses)

    def fetch(self, offset=0, version=None, *, partition_fields=None, **fields):
        fields = fetch_fields({self: offset}, partition_fields, **fields)
        response = self.connection.call("Fetch", version, **fields)
        assert getattr(response, "error_code", Error.NONE) == Error.NONE
        return only(only(response.responses).partitions)

    def list_offset(self, timestamp, version=None, *, current_leader_epoch=-1, **fields):
        wanted = {
            "partition_index": self.index,
            "timestamp": timestamp,
            "current_leader_epoch": current_leader_epoch,
        }
        topics = [{"name": self.topic, "partitions": [wanted]}]
        fields = {"replica_id": -1, "topics": topics, "timeout_ms": 10_000} | fields
        return only(only(self.connection.call("ListOffsets", version, **fields).topics).partitions)

    def delete_records(self, offset, version=None, *, timeout_ms=20_000):
        wanted = {"partition_index": self.index, "offset": offset}
        topics = [{"name": self.topic, "partitions": [wanted]}]
        fields = {"topics": topics, "timeout_ms": timeout_ms}
        return only(
            only(self.connection.call("DeleteRecords", version, **fields).topics).partitions
        )

    def end_offset(self):
        """The high watermark."""
        response = self.list_offset(LATEST)
        assert response.error_code == Error.NONE
        return response.offset

    def batches(self):
        """Every batch that a consumer can read."""
        batches, offset = [], self.list_offset(EARLIEST).offset
        while True:
            response = self.fetch(offset)
            assert response.error_code == Error.NONE
            if not response.records:
                return batches
            batches += parse_batches(response.records)
            offset = batches[-1].base_offset + batches[-1].last_offset_delta + 1

    def records(self):
        return [record for stored in self.batches() for record in stored.records]

    def values(self):
        return [record.value for record in self.records()]


def produce_fields(records_by_partition, **fields):
    """The fields of a Produce request, for any version. By default, acks=all."""
    entries = {p: {"index": p.index, "records": data} for p, data in records_by_partition.items()}
    topics = by_topic(entries, "name", "partition_data")
    return {"acks": -1, "timeout_ms": 20_000, "topic_data": topics} | fields


def fetch_fields(offset_by_partition, partition_fields=None, **fields):
    """The fields of a Fetch request, for any version. By default it does not wait."""
    shared = {"partition_max_bytes": NO_LIMIT} | (partition_fields or {})
    entries = {
        partition: {"partition": partition.index, "fetch_offset": offset} | shared
        for partition, offset in offset_by_partition.items()
    }
    return {"min_bytes": 1, "topics": by_topic(entries, "topic", "partitions")} | fields


def by_topic(entry_by_partition, name_field, list_field):
    """Group a request's partition entries under their topics, given by both name and id."""
    topics = {}
    for partition, entry in entry_by_partition.items():
        topic = {name_field: partition.topic, "topic_id": partition.topic_id, list_field: []}
        topics.setdefault(partition.topic, topic)[list_field].append(entry)
    return list(topics.values())


def only(items):
    assert len(items) == 1
    return items[0]
