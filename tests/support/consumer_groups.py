"""A group of the consumer protocol (KIP-848) driven by hand, one heartbeat at a time."""

from tests.support import admin
from tests.support.cluster import unique_name
from tests.support.groups import LONG_MS, Group
from tests.support.messages import Error
from tests.support.partition import only
from tests.support.waiting import wait_until

LEAVE, STATIC_LEAVE = -1, -2


class ConsumerGroup(Group):
    def alter(self, key, value):
        connection = self.cluster.broker(self.coordinator)
        return admin.alter(connection, admin.GROUP, self.id, key, str(value))

    def configure(self, **settings):
        """Set `consumer.*` settings in turn, and wait until the coordinator has them."""
        for name, value in settings.items():
            key = f"consumer.{name.replace('_', '.')}"
            assert self.alter(key, value) == Error.NONE
            where = self.cluster.broker(self.coordinator), admin.GROUP, self.id, key
            wait_until(
                lambda where=where: admin.setting(*where),
                lambda seen, value=value: seen.value == str(value),
            )
        return self

    def details(self, version=None, **fields):
        response = self.call("ConsumerGroupDescribe", version, group_ids=[self.id], **fields)
        return only(response.groups)

    def member_ids(self):
        return {member.member_id for member in self.details().members}

    def listed(self, **filters):
        """Its type and state, or None if ListGroups leaves it out."""
        groups = self.call("ListGroups", **filters).groups
        return next(((g.group_type, g.group_state) for g in groups if g.group_id == self.id), None)

    def consumer(self, *topics, **fields):
        """A member that has joined. A topic is its name or a list of its partitions."""
        consumer = Consumer(self, *topics, **fields)
        assert consumer.join().error_code == Error.NONE
        return consumer

    def settle(self, *consumers, until=lambda: True):
        """Let them heartbeat until the group is stable. No partition may ever have two owners."""

        def one_round():
            for consumer in consumers:
                assert consumer.heartbeat().error_code == Error.NONE
                owned = [partition for each in consumers for partition in each.owned]
                assert len(owned) == len(set(owned))
            return self.details().group_state == "Stable" and until()

        wait_until(one_round)


class Consumer:
    def __init__(self, group, *topics, **fields):
        self.group = group
        self.id, self.epoch, self.owned = unique_name("member"), 0, set()
        names = [topic if isinstance(topic, str) else topic[0].topic for topic in topics]
        self.settings = {"subscribed_topic_names": names, "rebalance_timeout_ms": LONG_MS} | fields
        self.instance_id = fields.get("instance_id")

    def ask(self, version=None, **fields):
        """Send only these fields, and learn nothing from the answer."""
        own = {"member_id": self.id, "member_epoch": self.epoch, "instance_id": self.instance_id}
        return self.group.call(
            "ConsumerGroupHeartbeat", version, **{"group_id": self.group.id} | own | fields
        )

    def heartbeat(self, version=None, **fields):
        """Report what it owns, and take on what it is given at once."""
        response = self.ask(version, **{"topic_partitions": as_topics(self.owned)} | fields)
        if response.error_code == Error.NONE:
            self.id, self.epoch = response.member_id, response.member_epoch
            if response.assignment:
                self.owned = as_set(response.assignment)
        return response

    def join(self, version=None, **fields):
        self.epoch, self.owned = 0, set()
        return self.heartbeat(version, **self.settings | fields)

    def leave(self, epoch=LEAVE):
        return self.ask(member_epoch=epoch).error_code

    def commit(self, partition, offset, version=None, epoch=None):
        epoch = self.epoch if epoch is None else epoch
        fields = {"member_id": self.id, "generation_id_or_member_epoch": epoch}
        return self.group.commit(partition, offset, version, **fields)

    def indexes(self, topic):
        return {index for topic_id, index in self.owned if topic_id == topic[0].topic_id}


def all_of(*topics):
    return {(each.topic_id, each.index) for topic in topics for each in topic}


def as_set(assignment):
    return {(t.topic_id, index) for t in assignment.topic_partitions for index in t.partitions}


def as_topics(partitions):
    return [{"topic_id": topic_id, "partitions": [index]} for topic_id, index in partitions]
