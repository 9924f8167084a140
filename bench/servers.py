"""Start a contender's cluster, and watch its processes and its disk from outside."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PATIENCE_SECONDS = 180
STOP_SECONDS = 30


class BenchError(Exception):
    """The run cannot go on, or its figures cannot be trusted."""


class Contender(NamedTuple):
    name: str
    module: str
    flags: tuple[str, ...] = ()


MINIKAFKA = Contender("minikafka", "minikafka")
UNPIPELINED = Contender(
    "minikafka, no pipelining", "minikafka", ("--set", "minikafka.produce.pipelining=false")
)
# Kafka otherwise deletes no files in its first half minute.
KAFKA = Contender("Kafka", "minikafka.reference", ("--set", "log.initial.task.delay.ms=100"))


class Server(NamedTuple):
    """A running cluster."""

    addresses: dict[int, tuple[str, int]]  # by broker id
    launch_seconds: float
    launcher: psutil.Process
    data_dir: Path

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())  # user, system

    def memory_bytes(self) -> int:
        return sum(process.memory_info().rss for process in self.processes())

    def processes(self) -> list[psutil.Process]:
        return [self.launcher, *self.launcher.children(recursive=True)]

    def stores(self, topic: str) -> bool:
        return any(self.data_dir.glob(f"broker-*/{topic}-*"))


@contextmanager
def launch(
    contender: Contender, brokers: int, kept_dir: Path | None = None, descriptors: int = 0
) -> Iterator[Server]:
    """`kept_dir` holds data that outlives the cluster. `descriptors` is a hard limit on them."""
    with tempfile.TemporaryDirectory(prefix="minikafka-bench-") as temporary:
        ready_file, log, data_dir = (Path(temporary, name) for name in ("ready", "log", "data"))
        data_dir = kept_dir or data_dir
        command = ["sh", "-c", f'ulimit -n {descriptors} && exec "$@"', "sh"] if descriptors else []
        command += [sys.executable, "-m", contender.module, "up", *contender.flags]
        command += ["--brokers", str(brokers), "--port", "0"]
        command += ["--ready-file", str(ready_file), "--data-dir", str(data_dir)]
        command += ["--set", "log.segment.delete.delay.ms=100"]
        started = time.perf_counter()
        with log.open("wb") as output:
            process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        try:
            wait_until(
                lambda: ready_file.exists() or process.poll() is not None,
                f"{contender.name} to start",
            )
            elapsed_seconds = time.perf_counter() - started
            if not ready_file.exists():
                raise BenchError(f"{contender.name} did not start:\n{log.read_text()[-2000:]}")
            ready = json.loads(ready_file.read_text())
            addresses = {each["id"]: (each["host"], each["port"]) for each in ready["brokers"]}
            # Kafka's launcher gives the time without downloading jars and formatting the disk.
            yield Server(addresses, ready.get("start_seconds", elapsed_seconds), process, data_dir)
        finally:
            stop(process)


def stop(launcher: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        processes = [*launcher.children(recursive=True), launcher]
        launcher.terminate()
        _, survivors = psutil.wait_procs(processes, timeout=STOP_SECONDS)
        for process in survivors:
            process.kill()


def wait_until(condition: Callable[[], object], what: str) -> None:
    started = time.monotonic()
    while not condition():
        waited_seconds = time.monotonic() - started
        if waited_seconds > PATIENCE_SECONDS:
            raise BenchError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.001 + waited_seconds / 200)  # exact when short, cheap when long
