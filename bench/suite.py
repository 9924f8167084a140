"""The order of a run: launch, warm up, then rounds in which the contenders take turns."""

import itertools
import time
from contextlib import ExitStack
from typing import NamedTuple

from bench.command import progress
from bench.contenders import KAFKA, Contender
from bench.report import IDLE_MEMORY, LAUNCH, LOADED_MEMORY, Report
from bench.servers import Server, launch
from bench.workloads import Workload
from minikafka.lab.bench.load import Limit

CLUSTERS = {1: "1-broker", 3: "3-brokers"}  # the rows of launch time and memory, by cluster size


class Plan(NamedTuple):
    launches: int
    warm_up_seconds: float
    rounds: int
    limit: Limit


FULL = Plan(launches=3, warm_up_seconds=45, rounds=5, limit=Limit(0.6, 300_000_000))
QUICK = Plan(launches=1, warm_up_seconds=0, rounds=1, limit=Limit(0.03, 6_000_000))


def measure_cluster(
    brokers: int, contenders: list[Contender], workloads: list[Workload], plan: Plan, report: Report
) -> None:
    for launch_number in range(1, plan.launches + 1):
        with ExitStack() as running:
            servers = {}
            for contender in contenders:
                progress(f"{CLUSTERS[brokers]}: launch {launch_number} of {contender.name}")
                server = servers[contender] = running.enter_context(launch(contender, brokers))
                sample = {
                    LAUNCH: server.launch_seconds * 1e3,
                    IDLE_MEMORY: server.memory_bytes() / 1e6,
                }
                if contender.is_measured:
                    report.add(CLUSTERS[brokers], contender.name, sample)
            # Kafka is slow to start, so the last launch also carries the load.
            if workloads and launch_number == plan.launches:
                warm_up(servers, workloads, plan)
                run_rounds(servers, workloads, plan, report)


def warm_up(servers: dict[Contender, Server], workloads: list[Workload], plan: Plan) -> None:
    """Discard one round of everything, and go on with Kafka while its JIT compiles."""
    if not plan.warm_up_seconds:
        return
    for contender, server in servers.items():
        progress(f"warming up {contender.name}")
        limit, deadline = plan.limit, time.monotonic()
        if contender.name == KAFKA:
            deadline += plan.warm_up_seconds
            # Long rounds, or most of the time would go to creating and deleting topics.
            limit = limit._replace(seconds=plan.warm_up_seconds / len(workloads) / 3)
        for done, workload in enumerate(itertools.cycle(workloads), start=1):
            if workload.suits(contender):
                workload.run_round(server, limit)
            if done >= len(workloads) and time.monotonic() > deadline:
                break


def run_rounds(
    servers: dict[Contender, Server], workloads: list[Workload], plan: Plan, report: Report
) -> None:
    turns = list(servers.items())
    for round_number in range(1, plan.rounds + 1):
        progress(f"round {round_number} of {plan.rounds}")
        for workload in workloads:
            for contender, server in turns:
                if workload.suits(contender):
                    sample = workload.run_round(server, plan.limit)
                    report.add(workload.name, contender.name, sample)
        for contender, server in turns:
            if contender.is_measured:
                sample = {LOADED_MEMORY: server.memory_bytes() / 1e6}
                report.add(CLUSTERS[len(server.addresses)], contender.name, sample)
        turns.append(turns.pop(0))  # nobody always runs in the wake of the same rival
