"""The workloads. Each round gets a fresh topic, and fails unless all it wrote can be read back."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench.batches import build_batches
from bench.client import PartitionClient
from bench.report import BROKER_CPU, CLIENT_CPU, P50, P99, THROUGHPUT, Sample
from bench.servers import Server
from bench.topics import fresh_topic


class Limit(NamedTuple):
    """A round stops writing at whichever of these it reaches first."""

    seconds: float
    bytes: int


class Workload(NamedTuple):
    name: str
    measure: Callable[[Server, list[PartitionClient], Limit], Sample]
    brokers: int  # also the replication factor
    partitions: int
    record_bytes: int
    batch_bytes: int

    def run_round(self, server: Server, limit: Limit) -> Sample:
        batches = build_batches(self.record_bytes, self.batch_bytes)
        with fresh_topic(server, self.partitions, batches) as clients:
            sample = self.measure(server, clients, limit)
            for client in clients:
                client.read_back()
        return sample


def produce(server: Server, clients: list[PartitionClient], limit: Limit) -> Sample:
    share_bytes = limit.bytes // len(clients)
    return throughput(server, clients, lambda client: client.stream(limit.seconds, share_bytes))


def consume(server: Server, clients: list[PartitionClient], limit: Limit) -> Sample:
    produce(server, clients, limit)
    return throughput(server, clients, PartitionClient.read_back)


def round_trip(server: Server, clients: list[PartitionClient], limit: Limit) -> Sample:
    (client,) = clients
    times_us: list[float] = []
    started, client_cpu_seconds = time.perf_counter(), time.process_time()
    while (sent := time.perf_counter()) < started + limit.seconds or len(times_us) < 2:
        client.send()
        client.flush()
        times_us.append((time.perf_counter() - sent) * 1e6)
    client_share = (time.process_time() - client_cpu_seconds) / (sent - started)
    percentiles = statistics.quantiles(times_us, n=100, method="inclusive")
    return {P50: percentiles[49], P99: percentiles[98], CLIENT_CPU: 100 * client_share}


def throughput(
    server: Server, clients: list[PartitionClient], move: Callable[[PartitionClient], int]
) -> Sample:
    """Time `move` on all partitions at once. It returns the bytes of record values it moved."""
    broker_cpu_seconds = server.cpu_seconds()
    started, client_cpu_seconds = time.perf_counter(), time.process_time()
    # A thread each, or one broker's full socket would hold up the writes to the others.
    with ThreadPoolExecutor(len(clients)) as threads:
        moved_bytes = sum(threads.map(move, clients))
    seconds = time.perf_counter() - started
    client_share = (time.process_time() - client_cpu_seconds) / seconds
    return {
        THROUGHPUT: moved_bytes / 1e6 / seconds,
        BROKER_CPU: (server.cpu_seconds() - broker_cpu_seconds) / (moved_bytes / 1e9),
        CLIENT_CPU: 100 * client_share,
    }


ONE_RECORD = 0
WORKLOADS = [
    # name, measure, brokers, partitions, mean record size, batch size
    Workload("produce-100B-1MB", produce, 1, 1, 100, 1_000_000),
    Workload("produce-1KB-1MB", produce, 1, 1, 1000, 1_000_000),
    Workload("produce-100B-16KB", produce, 1, 1, 100, 16_384),
    Workload("consume-1KB", consume, 1, 1, 1000, 1_000_000),
    Workload("round-trip", round_trip, 1, 1, 100, ONE_RECORD),
    Workload("rf3-produce-1KB-1MB", produce, 3, 3, 1000, 1_000_000),
    Workload("rf3-produce-100B-16KB", produce, 3, 3, 100, 16_384),
    Workload("rf3-round-trip", round_trip, 3, 1, 100, ONE_RECORD),
]
