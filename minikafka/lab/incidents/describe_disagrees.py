"""Describing a topic shows a full ISR, while the partition is under-replicated.

Each broker answers from its own copy of the metadata log. One that has stopped replaying it, but
still heartbeats, stays in the cluster and describes the past.
"""

from minikafka.lab import Story

A_DAY_S = 86_400


def run(story: Story) -> None:
    cluster = story.start_cluster(timers={"replica.lag.time.max.ms": 1500})
    cluster.create_topic("orders", assignment=[[1, 2, 3]])
    writer = story.writer("orders")

    def described_isr(broker_id: int) -> set[int]:
        return story.admin(broker_id).isr("orders")

    def metadata_lag() -> float:
        metrics = cluster.metrics()
        return metrics.value("MetadataOffset", broker=1) - metrics.value("MetadataOffset", broker=3)

    release = story.fault(
        "Broker 3's fetches of the metadata log stall; its heartbeats do not",
        lambda: cluster.faults.delay_requests(
            "Fetch", A_DAY_S, client_id="broker-3-metadata", broker="controller"
        ),
    )
    # This change also ends the fetch that was already waiting when the stall began.
    story.admin(1).alter_topic("orders", {"min.insync.replicas": 2})
    story.step("Broker 2 loses its link to the leader")
    cut = cluster.faults.cut(2, 1)
    story.expect(
        "Broker 1 describes the ISR without broker 2",
        lambda: described_isr(1),
        lambda isr: isr == {1, 3},
        takes_s=1.5 * story.seconds("replica.lag.time.max.ms"),
    )
    shrunk_s = story.now()
    story.expect("The producer notices nothing", lambda: len(writer.acks(shrunk_s)))
    stale = described_isr(3)
    story.check("Broker 3 describes a full ISR", stale, stale == {1, 2, 3})
    story.expect("Its MetadataOffset is behind", metadata_lag, lambda records: records > 0)
    story.hold()

    under_replicated = cluster.metrics().value("UnderReplicatedPartitions", broker=1)
    story.myth(
        "A stale cache makes UnderReplicatedPartitions read 0",
        "That gauge is the leader's own, and is right; only the description is stale",
        under_replicated,
        under_replicated == 1,
    )

    story.fix("Let broker 3 fetch metadata again")
    release()
    story.expect("It agrees with the leader", lambda: described_isr(3), lambda isr: isr == {1, 3})
    story.fix("Repair the link that it was hiding")
    cut.undo()
    story.expect(
        "Every broker describes a full ISR",
        lambda: {each.id: described_isr(each.id) for each in cluster.brokers},
        lambda described: all(isr == {1, 2, 3} for isr in described.values()),
    )
