"""A partition is under-replicated, yet the ISR shrink and expand rates are zero.

The rates count changes, and a replica that has left and stays out changes nothing. Broker 3 here
heartbeats, so it is never fenced, but it cannot reach its leader, so it never fetches.
"""

from minikafka.lab import Story
from minikafka.wire.errors import Errors


def run(story: Story) -> None:
    cluster = story.start_cluster(timers={"replica.lag.time.max.ms": 2000})
    lag_s = story.seconds("replica.lag.time.max.ms")

    def isr_changes() -> dict[str, float]:
        metrics = cluster.metrics()
        return {name: metrics.value(name) for name in ("IsrShrinksPerSec", "IsrExpandsPerSec")}

    heal = story.fault("Broker 3 cannot reach broker 1", lambda: cluster.faults.cut(3, 1))
    story.step("Create orders on brokers 1, 2 and 3, and write nothing")
    cluster.create_topic("orders", assignment=[[1, 2, 3]], config={"min.insync.replicas": 2})
    story.expect(
        "The leader drops broker 3 from the ISR, though the partition is idle",
        lambda: cluster.isr("orders"),
        lambda isr: isr == {1, 2},
        takes_s=1.5 * lag_s,
    )
    writer = story.writer("orders")
    story.expect("acks=all goes on with two copies", lambda: len(writer.acks()))
    before = isr_changes()
    story.step("Watch for as long as the lag rule can take")
    story.sleep(1.5 * lag_s)
    metrics = cluster.metrics()
    under_replicated = metrics.value("UnderReplicatedPartitions", broker=1)
    story.check("UnderReplicatedPartitions stays at 1", under_replicated, under_replicated == 1)
    story.check("The shrink and expand counts are flat", isr_changes(), isr_changes() == before)
    max_lag = metrics.value("MaxLag", broker=3)
    story.check("Broker 3's MaxLag is 0: only a fetch would update it", max_lag, max_lag == 0)
    story.hold()

    refusal = story.admin(3).alter_broker(3, {"num.replica.fetchers": 0})
    story.myth(
        "Somebody set num.replica.fetchers=0, and without fetchers the ISR is frozen",
        "A broker refuses that setting",
        refusal.name,
        refusal == Errors.INVALID_REQUEST,
    )
    story.check(
        "Shrinking is the leader's own timer, and needed no fetch from broker 3",
        before,
        before["IsrShrinksPerSec"] >= 1,
    )

    story.fix("Repair the follower's link")
    heal()
    story.expect("The ISR is whole", lambda: cluster.isr("orders"), lambda isr: isr == {1, 2, 3})
