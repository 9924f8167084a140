"""Measure each combination of settings, in rounds, so that a slow moment hits them all alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from minikafka.lab.bench import faults, topics
from minikafka.lab.bench.batches import Shape
from minikafka.lab.bench.connection import Address, BenchError
from minikafka.lab.bench.consumer import read_back
from minikafka.lab.bench.figures import (
    CLIENT_CPU,
    P50,
    P99,
    THROUGHPUT,
    Metric,
    Sample,
    percentiles,
)
from minikafka.lab.bench.load import Limit, at_fixed_rate, flat_out
from minikafka.lab.bench.producer import ALL
from minikafka.wire.compression import Compression

ACKS = {"0": 0, "1": 1, "all": ALL}
CODECS = {codec.name.lower(): codec for codec in Compression}
BYTES_PER_SECOND = 500_000_000  # A round also ends at its seconds' worth of this, to spare disks.

BATCHING = Metric("records/batch", 0)
METRICS = [THROUGHPUT, CLIENT_CPU, P50, P99, BATCHING]


class Case(NamedTuple):
    """Each field has the name of its flag."""

    acks: str
    replication_factor: int
    partitions: int
    batch_size: int
    linger_ms: int
    codec: str
    record_size: int
    rate: int
    fault: str


class Target(NamedTuple):
    brokers: Mapping[int, Address]
    control: faults.Control | None


Results = dict[Case, dict[Metric, list[float]]]


def sweep(
    target: Target,
    cases: Sequence[Case],
    rounds: int,
    seconds: float,
    progress: Callable[[int], None],
) -> Results:
    """`progress` is told of each round as it begins."""
    if (replicas := max(case.replication_factor for case in cases)) > len(target.brokers):
        raise BenchError(f"{replicas} replicas need {replicas} brokers, not {len(target.brokers)}")
    has_follower = any(case.fault == faults.SLOW_FOLLOWER for case in cases)
    results: Results = {case: {} for case in cases}
    _measure(target, cases[0], seconds, has_follower)  # To warm up.
    for number in range(rounds):
        for turn, case in enumerate(reversed(cases) if number % 2 else cases):
            progress(number * len(cases) + turn)
            for metric, value in _measure(target, case, seconds, has_follower).items():
                results[case].setdefault(metric, []).append(value)
    return results


def _measure(target: Target, case: Case, seconds: float, has_follower: bool) -> Sample:
    """Latency at the offered rate, and then throughput, which would leave a backlog behind."""
    ids = sorted(target.brokers)
    layout = _layout(ids, case, has_follower)
    leaders = topics.leaders_of(target.brokers, layout)
    shape = Shape(case.record_size, case.batch_size, CODECS[case.codec], compressible=True)
    with (
        topics.fresh_topic(target.brokers, layout) as topic,
        topics.started_producers(leaders, topic, shape, ACKS[case.acks]) as producers,
    ):
        with faults.active(case.fault, target.control, ids):
            latencies = at_fixed_rate(producers, case.rate, seconds, case.linger_ms / 1000)
            batches = sum(len(each.sent) - 1 for each in producers)  # The first was start()'s.
            started, cpu_seconds = time.perf_counter(), time.process_time()
            moved_bytes = flat_out(producers, Limit(seconds, int(seconds * BYTES_PER_SECOND)))
            elapsed, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_seconds
        for producer in producers:
            read_back(producer)
    return percentiles(latencies) | {
        BATCHING: len(latencies) / batches,
        THROUGHPUT: moved_bytes / 1e6 / elapsed,
        CLIENT_CPU: 100 * cpu_seconds / elapsed,
    }


def _layout(ids: list[int], case: Case, has_follower: bool) -> list[list[int]]:
    """If the last broker is ever to be the slow follower, it follows all and leads nothing."""
    if not has_follower or len(ids) == 1:
        return topics.spread(ids, case.partitions, case.replication_factor)
    follower = ids[-1:] if case.replication_factor > 1 else []
    others = topics.spread(ids[:-1], case.partitions, case.replication_factor - len(follower))
    return [replicas + follower for replicas in others]
