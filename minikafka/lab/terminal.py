"""Shows a story as it unfolds."""

import os
import select
import sys
from typing import TextIO

from minikafka.cluster.cluster import Cluster
from minikafka.host.logger import printable
from minikafka.lab.recording import Check, Ledger, Recording, Step

BOLD, RED, GREEN, YELLOW, CYAN = 1, 31, 32, 33, 36
COLOURS = {"fault": RED, "fix": CYAN, "ok": GREEN, "FAILED": RED, "myth": YELLOW}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._coloured = stream.isatty() and not os.environ.get("NO_COLOR")

    def begin(self, recording: Recording) -> None:
        name = recording.name + (f" --cause {recording.cause}" if recording.cause else "")
        self._print(self._paint(printable(f"{name}: {recording.summary}"), BOLD))

    def step(self, step: Step) -> None:
        self._line(step.time_s, "" if step.kind == "step" else step.kind, step.text)

    def check(self, check: Check) -> None:
        if check.myth:
            self._line(check.time_s, "myth", f'"{check.myth}"')
        verdict = "ok" if check.passed else "FAILED"
        self._line(check.time_s, verdict, f"{check.claim} [{check.observed}]")

    def ledger(self, time_s: float, ledger: Ledger) -> None:
        self._line(time_s, "ledger", f"{ledger.writer}: {ledger}")

    def hold(self, cluster: Cluster) -> None:
        self._print(f"\nHeld at the symptom. Bootstrap servers: {cluster.bootstrap_servers}")
        if cluster.control_url:
            self._print(f"Live view and /metrics: {cluster.control_url}")
        self._print("Press Enter to go on, or Ctrl-C to stop.")

    def enter_pressed(self) -> bool:
        """Never true once the input has ended, so that a script can hold until it signals."""
        return bool(select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline())

    def replay(self, text: str) -> None:
        """Show what a story that ran beside this one has printed."""
        self._print(f"\n{text.rstrip()}")

    def end(self, recording: Recording) -> None:
        verdict, colour = {
            "passed": (f"The story held: {len(recording.checks)} checks", GREEN),
            "failed": (f"The story did not hold: {recording.reason}", RED),
            "skipped": (f"Skipped: {recording.reason}", YELLOW),
        }[recording.outcome]
        self._print(self._paint(printable(f"{verdict} ({recording.duration_s:.1f} s)"), colour))

    def _line(self, time_s: float, label: str, text: str) -> None:
        painted = self._paint(f"{label:<6}", COLOURS.get(label, BOLD))
        self._print(f"{time_s:6.1f} s  {painted}  {printable(text)}")

    def _paint(self, text: str, colour: int) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self._coloured else text

    def _print(self, text: str) -> None:
        print(text, file=self._stream, flush=True)
