"""What the suite's commands share: flags, progress, and an end that leaves nothing running."""

import argparse
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from bench.builds import install_minikafka
from minikafka.cli.flags import number, output_file, unwind_on_signals
from minikafka.lab.bench.connection import BenchError


def run(main: Callable[[], None]) -> None:
    unwind_on_signals()
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")


def parser(module: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    add = parser.add_argument
    add("--quick", action="store_true", help="only check that it works: tiny rounds, no builds")
    add("--rounds", type=number(1, 1000), metavar="N", help="how many are measured")
    add("--json", type=output_file, metavar="FILE", help="also write every sample to this file")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--python", metavar="PATH", help="measure the minikafka that this Python has")
    add("--wheel", type=Path, metavar="FILE", help="measure this wheel (default: build one)")
    return parser


def python_to_measure(arguments: argparse.Namespace) -> str:
    if python := arguments.python:
        return os.path.abspath(python) if os.sep in python else str(python)
    if arguments.quick and not arguments.wheel:
        return sys.executable
    return install_minikafka(arguments.wheel)


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}"


def progress(message: str) -> None:
    print(message, file=sys.stderr)
