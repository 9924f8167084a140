"""What the doctor can conclude, and what to do about each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from minikafka.lab.doctor.series import Absence

CAUSES = {
    "broker-down": (
        "{who} is down",
        "Read the end of its log, and start it. If it is running, check its advertised listener.",
    ),
    "broker-frozen": (
        "{who} is frozen, or unreachable",
        "Look at the process (state T in ps, swapping, a thread dump) and at the route to it. "
        "Resume or replace it.",
    ),
    "broker-restarted": (
        "{who} was down, and is back",
        "Its log says why it stopped. Let it rejoin every ISR before you stop another broker.",
    ),
    "broker-fenced": (
        "{who} runs, but the controller has fenced it",
        "Its heartbeats do not arrive: check its link to the controller.",
    ),
    "failed-disk": (
        "a failed log directory on {who}",
        "Repair the disk or free space on it, and restart the broker.",
    ),
    "process-pauses": (
        "process pauses on {who}",
        "Find what stops the process: garbage collection, swapping, a CPU quota, a busy host. "
        "A longer replica.lag.time.max.ms only hides it, and lengthens acks=all stalls.",
    ),
    "slow-disk": (
        "a slow disk on {who}",
        "Check the device (iostat -x) and what else uses it. Replace it, or move replicas off it. "
        "A restart adds no capacity.",
    ),
    "congested-link": (
        "a congested replication link at {who}",
        "Check bandwidth, loss and competing traffic between leader and follower, and any "
        "replication throttle. A restart adds no capacity.",
    ),
    "write-surge": (
        "a write surge on {who}, faster than its followers can copy",
        "Find the producer and limit it, spread the leaders over more brokers, or add replication "
        "capacity. It ends only when followers copy faster than producers write.",
    ),
    "undetermined": (
        "{who} falls behind, and the evidence does not say why",
        "Read its log for fetch and storage errors. Compare it with its peers: disk latency, "
        "garbage collection, network throughput, replication throttles.",
    ),
    "offline-partitions": (
        "partitions without a leader",
        "Bring back a replica that was last in sync. An unclean election restores service sooner, "
        "and can lose acknowledged records.",
    ),
    "under-min-isr": (
        "partitions below min.insync.replicas, where acks=all fails",
        "Repair the followers. Lowering min.insync.replicas turns these errors into a risk of "
        "losing acknowledged records.",
    ),
}


class Finding(NamedTuple):
    cause: str
    broker: int | None  # The one to look at. For a surge, the leader.
    summary: str
    evidence: list[str]
    next_step: str


class Chart(NamedTuple):
    label: str
    unit: str  # "" for yes or no, "share", "s", "B" or "B/s".
    values: Sequence[float | None]  # One for each sample.


class Diagnosis(NamedTuple):
    findings: list[Finding]  # The likeliest cause first, and consequences last.
    replicas: list[Absence]
    shared_broker: int | None
    shared_leader: int | None
    times_s: list[float]
    charts: list[Chart]
    limits: list[str]  # What could not be known.


def finding(cause: str, broker: int | None, *evidence: str) -> Finding:
    summary, next_step = CAUSES[cause]
    return Finding(cause, broker, summary.format(who=f"broker {broker}"), list(evidence), next_step)


def amount(value: float, unit: str) -> str:
    if unit == "share":
        return f"{min(1, max(0, value)):.0%}"
    if unit == "s":
        return f"{value:.1f} s"
    for prefix, size in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if value >= size:
            return f"{value / size:.1f} {prefix}{unit}"
    return f"{value:.0f} {unit}"


def listing(items: Iterable[object], limit: int = 5) -> str:
    names = list(map(str, items))
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
