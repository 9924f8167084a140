"""Whether a request costs the brokers more in a cluster ten times the size. Needs Linux."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from bench import command, contenders, old_data
from bench.contenders import Contender
from bench.dimensions import DIMENSIONS, Site, partitions
from bench.report import table, verdict
from bench.servers import Server, allow_descriptors, launch
from minikafka.cli.flags import some_of
from minikafka.lab.bench.figures import figure, summary

MAX_GROWTH = 1.5
MAX_IDLE_PERCENT = 2
IDLE, OLD_DATA = "idle", "old-data"
NAMES = [*DIMENSIONS, IDLE, OLD_DATA]

Row = dict[str, str | list[float]]


class Plan(NamedTuple):
    rounds: int
    seconds: float  # Of one request, repeated. The other trials last multiples of it.
    shrink: int  # Every size is divided by this.


FULL, QUICK = Plan(rounds=5, seconds=0.1, shrink=1), Plan(rounds=1, seconds=0.005, shrink=20)


def main() -> None:
    parser = command.parser("bench.growth", __doc__)
    parser.add_argument("--only", type=some_of(NAMES), default=NAMES, help=", ".join(NAMES))
    arguments = parser.parse_args()
    plan = QUICK if arguments.quick else FULL
    plan = plan._replace(rounds=arguments.rounds or plan.rounds)
    contender, build = contenders.prepare(
        contenders.MINIKAFKA, command.python_to_measure(arguments)
    )
    allow_descriptors(2000)
    tables = {
        "growth": [
            row
            for name, dimension in DIMENSIONS.items()
            if name in arguments.only
            for brokers in dimension.cluster_sizes[-1 if arguments.quick else 0 :]
            for row in growth(contender, name, brokers, plan)
        ],
        IDLE: [idle(contender, plan)] if IDLE in arguments.only else [],
        OLD_DATA: beside_old_data(contender, plan) if OLD_DATA in arguments.only else [],
    }
    for rows in filter(None, tables.values()):
        cells = [[x if isinstance(x, str) else summary(x) for x in row.values()] for row in rows]
        print(table(list(rows[0]), cells), end="\n\n")
    print(f"Median (lowest to highest). {build}. {command.machine()}.")
    if arguments.json:
        document = {"machine": command.machine(), "build": build, **tables}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


def growth(contender: Contender, name: str, brokers: int, plan: Plan) -> Iterator[Row]:
    """A small and a large cluster take turns."""
    fill, size, _ = DIMENSIONS[name]
    size //= plan.shrink
    with ExitStack() as cleanup:
        small, large = (cleanup.enter_context(launch(contender, brokers)) for _ in range(2))
        on_small, on_large = fill(Site(small, cleanup), size), fill(Site(large, cleanup), 10 * size)
        for request in on_small:
            before, after = [], []
            for _ in range(1 + plan.rounds):
                before.append(cpu_microseconds(small, on_small[request], plan.seconds))
                after.append(cpu_microseconds(large, on_large[request], plan.seconds))
            del before[0], after[0]  # The first round warms up.
            ratios = [a / b for a, b in zip(after, before, strict=True)]
            command.progress(f"{name}, {brokers} broker(s), {request}: {summary(ratios)}")
            yield {
                "What grows": f"{name}: {size:,} to {10 * size:,}",
                "Brokers": str(brokers),
                "Request": request,
                "Small, CPU µs": before,
                "Large, CPU µs": after,
                "Ratio": ratios,
                f"At most {MAX_GROWTH}": verdict(statistics.median(ratios) <= MAX_GROWTH),
            }


def cpu_microseconds(server: Server, request: Callable[[], object], seconds: float) -> float:
    count, cpu_seconds = 0, server.cpu_seconds()
    deadline = time.perf_counter() + seconds
    while not count or time.perf_counter() < deadline:
        request()
        count += 1
    return 1e6 * (server.cpu_seconds() - cpu_seconds) / count


def idle(contender: Contender, plan: Plan) -> Row:
    command.progress(IDLE)
    count, percents = 1000 // plan.shrink, []
    with launch(contender, 3) as server:
        with ExitStack() as clients:
            partitions(Site(server, clients), count)
        for _ in range(1 + plan.rounds):
            started, cpu_seconds = time.perf_counter(), server.cpu_seconds()
            time.sleep(50 * plan.seconds)  # As long as from one checkpoint to the next.
            cpu_seconds = server.cpu_seconds() - cpu_seconds
            percents.append(100 * cpu_seconds / (time.perf_counter() - started))
    del percents[0]  # It has the aftermath of the writes.
    mean = statistics.mean(percents)  # A median would hide rare chores.
    return {
        "Idle": f"3 brokers, {count:,} partitions with 3 replicas",
        "% of a core": percents,
        "Mean": figure(mean),
        f"Under {MAX_IDLE_PERCENT}": verdict(mean < MAX_IDLE_PERCENT),
    }


def beside_old_data(contender: Contender, plan: Plan) -> list[Row]:
    command.progress(OLD_DATA)
    columns: dict[str, dict[str, list[float]]] = {}
    with launch(contender, 1) as server:
        log_bytes = 500_000_000 // plan.shrink
        for reader, sample in old_data.measure(server, log_bytes, plan.rounds, 10 * plan.seconds):
            for metric, value in sample.items():
                columns.setdefault(reader, {}).setdefault(metric.label, []).append(value)
    return [{"Consumer beside a producer": reader, **each} for reader, each in columns.items()]


if __name__ == "__main__":
    command.run(main)
