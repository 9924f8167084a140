"""A consumer group driven by hand, one request at a time."""

import struct

from tests.support.cluster import unique_name
from tests.support.messages import Error
from tests.support.partition import only
from tests.support.waiting import wait_until

LONG_MS = 60_000
TRANSACTION_KEY = 1
# The last versions before transaction version 2, in which a producer adds nothing explicitly.
COMMIT_VERSION = END_VERSION = 4


def subscription(*topics):
    """What a consumer sends as its protocol's metadata, in version 0."""
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


def assignment(topic, *indexes):
    """What a leader gives to a consumer, in version 0."""
    name = struct.pack(">hih", 0, 1, len(topic)) + topic.encode()
    return name + struct.pack(f">i{len(indexes)}ii", len(indexes), *indexes, -1)


def topics_field(partition, **fields):
    entry = {"partition_index": partition.index, **fields}
    return [{"name": partition.topic, "topic_id": partition.topic_id, "partitions": [entry]}]


def partition_result(response):
    return only(only(response.topics).partitions)


class Group:
    def __init__(self, cluster, group_id=None):
        self.cluster = cluster
        self.id = unique_name("group") if group_id is None else group_id
        self.find_coordinator()

    def find_coordinator(self):
        """Return once some broker has loaded the group's partition."""

        def ask():
            self.coordinator = self.cluster.find_coordinator(self.id)
            return self.describe(5).error_code

        wait_until(ask, lambda code: code == Error.NONE, what=f"a coordinator to load {self.id}")

    def call(self, api, version=None, /, **fields):
        return self.cluster.broker(self.coordinator).call(api, version, **fields)

    def describe(self, version=None, **fields):
        return only(self.call("DescribeGroups", version, groups=[self.id], **fields).groups)

    def wait_for(self, state, members=None):
        return wait_until(
            lambda: self.describe(5),
            lambda seen: seen.group_state == state and members in (None, len(seen.members)),
            what=f"{self.id} to be {state}",
        )

    def delete(self, version=None):
        return only(self.call("DeleteGroups", version, groups_names=[self.id]).results).error_code

    def commit(self, partition, offset, version=None, *, metadata="", epoch=-1, **fields):
        topics = topics_field(
            partition,
            committed_offset=offset,
            committed_metadata=metadata,
            committed_leader_epoch=epoch,
        )
        response = self.call("OffsetCommit", version, group_id=self.id, topics=topics, **fields)
        return partition_result(response).error_code

    def fetch(self, partitions, version=10, **fields):
        """The group's part of an OffsetFetch response. None asks for all partitions."""
        topics = partitions and [
            {"name": each.topic, "topic_id": each.topic_id, "partition_indexes": [each.index]}
            for each in partitions
        ]
        group = {"group_id": self.id, "topics": topics}
        response = self.call("OffsetFetch", version, **group, groups=[group], **fields)
        return response if version < 8 else only(response.groups)

    def offset(self, partition):
        result = partition_result(self.fetch([partition]))
        assert result.error_code == Error.NONE
        return result.committed_offset

    def member(self, **options):
        return Member(self, **options)

    def stable(self, *members):
        """Bring new members in, and return them. The first leads; each is assigned its own id."""
        leader, *others = members or [self.member()]
        assert leader.join().error_code == Error.NONE
        if others:
            for count, member in enumerate(others, 2):
                member.send_join()
                self.wait_for("PreparingRebalance", count)
            leader.join()
            for member in others:
                member.joined()
        for member in leader, *others:
            assert member.sync({each.id: each.id.encode() for each in (leader, *others)}).assignment
        return [leader, *others]


class Member:
    def __init__(
        self,
        group,
        *,
        instance_id=None,
        protocols=None,
        protocol_type="consumer",
        session_ms=LONG_MS,
        rebalance_ms=LONG_MS,
    ):
        self.group = group
        self.id, self.generation, self.instance_id = "", -1, instance_id
        self.protocols = {"range": subscription()} if protocols is None else protocols
        self.protocol = ""
        self.settings = {
            "protocol_type": protocol_type,
            "session_timeout_ms": session_ms,
            "rebalance_timeout_ms": rebalance_ms,
        }
        self.reconnect()

    def reconnect(self):
        self.connection = self.group.cluster.connect(self.group.coordinator)

    @property
    def identity(self):
        return {"member_id": self.id, "group_instance_id": self.instance_id}

    def join(self, version=9):
        self.send_join(version)
        return self.joined()

    def send_join(self, version=9):
        """Get a member id first if this version needs one, and leave the JoinGroup waiting."""
        if version >= 4 and not self.id and self.instance_id is None:
            assert self.try_join(version).error_code == Error.MEMBER_ID_REQUIRED
        self.connection.send("JoinGroup", version, **self.join_fields())

    def try_join(self, version=9):
        self.connection.send("JoinGroup", version, **self.join_fields())
        return self.joined()

    def join_fields(self):
        protocols = [{"name": name, "metadata": data} for name, data in self.protocols.items()]
        return {"group_id": self.group.id, "protocols": protocols, **self.identity, **self.settings}

    def joined(self):
        response = self.connection.receive()
        if response.error_code in (Error.NONE, Error.MEMBER_ID_REQUIRED):
            self.id, self.generation = response.member_id, response.generation_id
            self.protocol = response.protocol_name or ""
        return response

    def send(self, api, version=None, /, **fields):
        own = {"group_id": self.group.id, "generation_id": self.generation, **self.identity}
        self.connection.send(api, version, **own | fields)

    def sync(self, assignments=None, version=None, **fields):
        shares = [{"member_id": k, "assignment": v} for k, v in (assignments or {}).items()]
        self.send_sync(version, assignments=shares, **fields)
        return self.connection.receive()

    def send_sync(self, version=None, **fields):
        own = {"protocol_type": self.settings["protocol_type"], "protocol_name": self.protocol}
        self.send("SyncGroup", version, **own | fields)

    def heartbeat(self, version=None, **fields):
        self.send("Heartbeat", version, **fields)
        return self.connection.receive().error_code

    def wait_for_rebalance(self):
        wait_until(self.heartbeat, lambda code: code == Error.REBALANCE_IN_PROGRESS)

    def leave(self, version=5):
        fields = {"group_id": self.group.id, "member_id": self.id, "members": [self.identity]}
        response = self.group.call("LeaveGroup", version, **fields)
        return response.error_code or (
            Error.NONE if version < 3 else only(response.members).error_code
        )

    def commit(self, partition, offset, version=None, **fields):
        own = {"generation_id_or_member_epoch": self.generation, **self.identity}
        return self.group.commit(partition, offset, version, **own | fields)


class Transaction:
    """A producer that writes nothing but a group's offsets."""

    def __init__(self, group):
        self.group = group
        self.name = unique_name("transaction")
        self.start_producer()

    def coordinator(self):
        cluster = self.group.cluster
        return cluster.broker(cluster.find_coordinator(self.name, TRANSACTION_KEY))

    def start_producer(self):
        self.identity = {"transactional_id": self.name, "producer_id": -1, "producer_epoch": -1}
        granted = self.ask("InitProducerId", transaction_timeout_ms=60_000)
        self.identity["producer_id"] = granted.producer_id
        self.identity["producer_epoch"] = granted.producer_epoch

    def ask(self, api, version=None, **fields):
        return wait_until(
            lambda: self.coordinator().call(api, version, **self.identity, **fields),
            lambda response: response.error_code == Error.NONE,
            what=api,
        )

    def begin(self):
        self.ask("AddOffsetsToTxn", group_id=self.group.id)
        return self

    def commit_offset(self, partition, offset, version=COMMIT_VERSION, **fields):
        entry = {"partition_index": partition.index, "committed_offset": offset}
        own = {"group_id": self.group.id, **self.identity}
        topics = [{"name": partition.topic, "partitions": [entry]}]
        response = self.group.call("TxnOffsetCommit", version, topics=topics, **own | fields)
        return partition_result(response).error_code

    def end(self, committed):
        self.ask("EndTxn", END_VERSION, committed=committed)
