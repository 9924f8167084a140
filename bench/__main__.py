"""Measure minikafka, beside Apache Kafka when that is installed."""

import argparse
import json
import os
import platform
import signal
import sys
from pathlib import Path

from bench.report import Report
from bench.servers import KAFKA, MINIKAFKA, UNPIPELINED, BenchError
from bench.suite import CLUSTERS, FULL, QUICK, measure_cluster
from bench.workloads import WORKLOADS
from minikafka import reference

NAMES = [*CLUSTERS.values(), *(workload.name for workload in WORKLOADS)]


def main() -> None:
    arguments = parse_arguments()
    plan = QUICK if arguments.quick else FULL
    chosen_numbers = {name: getattr(arguments, name) for name in ("rounds", "warm_up_seconds")}
    plan = plan._replace(**{name: n for name, n in chosen_numbers.items() if n is not None})
    contenders = [MINIKAFKA, UNPIPELINED]
    if arguments.processes:
        contenders = [each._replace(flags=(*each.flags, "--processes")) for each in contenders]
    if arguments.kafka is None:
        arguments.kafka = reference.is_available() and not arguments.quick
    if arguments.kafka:
        contenders.append(KAFKA)

    names = arguments.only or NAMES
    report = Report([contender.name for contender in contenders])
    for brokers, cluster in CLUSTERS.items():
        workloads = [each for each in WORKLOADS if each.brokers == brokers and each.name in names]
        if cluster in names:
            measure_cluster(brokers, contenders, workloads, plan, report)
        elif workloads:
            measure_cluster(brokers, contenders, workloads, plan._replace(launches=1), report)

    machine = f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}"
    print(f"{report.as_markdown()}\n{machine}.")
    if arguments.json:
        document = {"machine": machine, "arguments": sys.argv[1:], "results": report.as_json()}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="check that the suite works: tiny rounds, no Kafka")
    add("--only", action="append", choices=NAMES, metavar="NAME", help="repeatable: %(choices)s")
    add("--rounds", type=int, metavar="N", help=f"default {FULL.rounds}")
    add("--warm-up-seconds", type=float, metavar="S", help=f"default {FULL.warm_up_seconds}")
    add("--kafka", action=argparse.BooleanOptionalAction, help="default: if it is installed")
    add("--processes", action="store_true", help="give each minikafka broker its own process")
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no directory {arguments.json.parent}")
    return arguments


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so the clusters stop too
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
