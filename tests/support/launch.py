"""Running `up`, ours or Apache Kafka's, as a subprocess."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.waiting import wait_until

MODULES = {"minikafka": "minikafka", "kafka": "minikafka.reference"}


class Launched(NamedTuple):
    ready: dict  # The ready file's content.
    process: subprocess.Popen
    log_file: Path  # Standard output and standard error.

    @property
    def bootstrap_servers(self):
        return self.ready["bootstrap_servers"]


@contextmanager
def up(*flags, broker="minikafka", log_file=None):
    """Run `up` on free ports until the block ends, then send it SIGTERM.

    The log goes with the block, unless `log_file` says where to keep it.
    """
    with tempfile.TemporaryDirectory(prefix="minikafka-test-") as directory:
        ready_file = Path(directory) / "ready.json"
        log_file = log_file or Path(directory) / "up.log"
        command = [sys.executable, "-m", MODULES[broker], "up", "--port", "0"]
        command += ["--ready-file", str(ready_file), *map(str, flags)]
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(
                lambda: log_file.read_text(errors="replace"),
                lambda _: ready_file.exists() or process.poll() is not None,
                what="the ready file",
                timeout_s=100,
            )
            assert ready_file.exists(), f"up ended:\n{log_file.read_text(errors='replace')}"
            yield Launched(json.loads(ready_file.read_text()), process, log_file)
        finally:
            process.terminate()
            try:
                process.wait(timeout=30)
            finally:
                process.kill()


def set_flags(settings):
    """A dictionary of settings as `--set` flags."""
    return [f"--set={key}={value}" for key, value in settings.items()]
