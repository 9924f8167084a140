"""What a test pays for its cluster: `python -m bench.kit`."""

import argparse
import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import psutil

from bench import requests
from minikafka import Cluster
from minikafka.lab.bench.connection import Connection

TARGETS_MS = {1: 10, 3: 30}
FAILOVER = "kill() to a record on the new leader"
WARM_UP_ROUNDS = 10

Samples = dict[str, list[tuple[float, float]]]  # Wall and CPU milliseconds, by step.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.kit", description=__doc__)
    parser.add_argument("--rounds", type=int, default=50, help="timed clusters of each size")
    parser.add_argument("--clusters", type=int, default=500, help="clusters in the leak check")
    options = parser.parse_args()

    print("| Brokers | Step | Target ms | Least | Median | Most | Median CPU |")
    print("|---|---|---|---|---|---|---|")
    for brokers, target_ms in TARGETS_MS.items():
        samples: Samples = defaultdict(list)
        for number in range(WARM_UP_ROUNDS + options.rounds):
            live_once(brokers, samples if number >= WARM_UP_ROUNDS else defaultdict(list))
        for step, pairs in samples.items():
            wall, cpu = zip(*pairs, strict=True)
            figures = min(wall), statistics.median(wall), max(wall), statistics.median(cpu)
            cells = " | ".join(f"{each:.1f}" for each in figures)
            print(f"| {brokers} | {step} | {1000 if step == FAILOVER else target_ms} | {cells} |")

    print("\n| Clusters of 3 | Resident MB | Python objects | Descriptors | Threads |")
    print("|---|---|---|---|---|")
    process = psutil.Process()
    for number in range(options.clusters + 1):
        if number:
            live_once(3, defaultdict(list))
        if number % max(1, options.clusters // 5) == 0:
            counts = f"{process.num_fds()} | {process.num_threads()}"  # Before any collection.
            gc.collect()
            memory = f"{process.memory_info().rss / 1e6:.1f} | {len(gc.get_objects())}"
            print(f"| {number} | {memory} | {counts} |")


def live_once(brokers: int, samples: Samples) -> None:
    with ExitStack() as stack:
        with timed(samples["Cluster() to a first record"]):
            cluster = stack.enter_context(Cluster(brokers))
            cluster.create_topic("first", replication_factor=brokers)
            write(cluster, "first")
        with timed(samples["a second topic and its first record"]):
            cluster.create_topic("second", replication_factor=brokers)
            write(cluster, "second")
        if brokers > 1:
            leader = cluster.broker(cluster.wait_for_leader("first"))
            with timed(samples[FAILOVER]):
                leader.kill()
                write(cluster, "first")
            leader.start()
            cluster.wait_for_isr("first")
        with timed(samples["teardown"]):
            stack.close()


def write(cluster: Cluster, topic: str) -> None:
    """One record with acks=all, on a new connection to the leader."""
    leader = cluster.broker(cluster.leader(topic) or -1)
    with closing(Connection((leader.host, leader.port))) as connection:
        requests.write(connection, topic, 0, b"value")


@contextmanager
def timed(pairs: list[tuple[float, float]]) -> Iterator[None]:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    yield
    pairs.append((1000 * (time.perf_counter() - wall_s), 1000 * (time.process_time() - cpu_s)))


if __name__ == "__main__":
    main()
