"""The records of `__consumer_offsets`, in Kafka's format.

A key starts with its record type and a value with its version, two bytes each. The topic is
compacted, so each record states all there is to know about its key, and a null value deletes it.

Mirrors Kafka's GroupCoordinatorRecordSerde and GroupCoordinatorRecordHelpers.
"""

from collections.abc import Iterable, Mapping

from minikafka.coordinator.group.classic_group import ClassicGroup, GroupState
from minikafka.coordinator.group.member import Member
from minikafka.host import Host
from minikafka.wire.messages.group_records import (
    GroupMetadataKey,
    GroupMetadataValue,
    MemberMetadata,
    OffsetCommitKey,
    OffsetCommitValue,
)
from minikafka.wire.records import Record
from minikafka.wire.topics import TopicPartition

Key = OffsetCommitKey | GroupMetadataKey
Value = OffsetCommitValue | GroupMetadataValue
GroupRecord = tuple[Key, Value | None]

NO_EXPIRY = -1
GROUP_VERSION = 3
OFFSET_VERSION = 4
OFFSET_VERSION_WITH_EXPIRY = 1
RECORD_TYPES: dict[int, tuple[type[Key], type[Value]]] = {
    OffsetCommitKey.API_KEY: (OffsetCommitKey, OffsetCommitValue),
    GroupMetadataKey.API_KEY: (GroupMetadataKey, GroupMetadataValue),
}


def encode(key: Key, value: Value | None) -> tuple[bytes, bytes | None]:
    key_bytes = key.API_KEY.to_bytes(2) + key.to_bytes(0)
    if value is None:
        return key_bytes, None
    if isinstance(value, GroupMetadataValue):
        version = GROUP_VERSION
    elif value.expire_timestamp == NO_EXPIRY:
        version = OFFSET_VERSION
    else:
        version = OFFSET_VERSION_WITH_EXPIRY
    return key_bytes, version.to_bytes(2) + value.to_bytes(version)


def decode(record: Record) -> GroupRecord:
    """Raises ValueError if it is not such a record."""
    key, value = memoryview(record.key or b""), memoryview(record.value or b"")
    if (record_type := int.from_bytes(key[:2])) not in RECORD_TYPES:
        raise ValueError(f"its type, {record_type}, is unknown")
    key_type, value_type = RECORD_TYPES[record_type]
    decoded = value_type.decode(value, int.from_bytes(value[:2]), 2) if value else None
    return key_type.decode(key, 0, 2), decoded


def offset_tombstones(group_id: str, partitions: Iterable[TopicPartition]) -> list[GroupRecord]:
    return [(OffsetCommitKey(group_id, *each), None) for each in dict.fromkeys(partitions)]


def group_record(group: ClassicGroup, assignments: Mapping[str, bytes]) -> GroupRecord:
    members = [
        MemberMetadata(
            member.id,
            member.instance_id,
            member.client_id,
            member.client_host,
            member.rebalance_timeout_ms,
            member.session_timeout_ms,
            group.metadata_of(member),
            assignments.get(member.id, b""),
        )
        for member in group.members.values()
    ]
    return GroupMetadataKey(group.id), GroupMetadataValue(
        group.protocol_type,
        group.generation,
        group.protocol,
        group.leader_id,
        group.state_timestamp_ms,
        members,
    )


def restore_group(host: Host, group: ClassicGroup, value: GroupMetadataValue) -> None:
    """Only the outcome of a rebalance is ever written, so a loaded group is Stable or Empty."""
    group.state = GroupState.STABLE if value.members else GroupState.EMPTY
    group.state_timestamp_ms = value.current_state_timestamp
    group.protocol_type, group.generation = value.protocol_type, value.generation
    group.leader_id = value.leader
    group.members = {}
    for stored in value.members:
        member = Member(
            host, stored.member_id, stored.group_instance_id, stored.client_id, stored.client_host
        )
        member.rebalance_timeout_ms = stored.rebalance_timeout
        member.session_timeout_ms = stored.session_timeout
        member.protocols = {value.protocol or "": stored.subscription}
        member.assignment = stored.assignment
        group.add(member)
    group.use_protocol(value.protocol)
