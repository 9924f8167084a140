"""Collect samples, and show them as Markdown tables, a chart or JSON."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any, Self

from bench.contenders import KAFKA, KFAKE, MINIKAFKA, NULL
from minikafka.lab.bench import chart
from minikafka.lab.bench.figures import (
    CLIENT_CPU,
    P50,
    P99,
    THROUGHPUT,
    Metric,
    Sample,
    figure,
    summary,
)

LAUNCH = Metric("launch to ready, ms", -1)
IDLE_MEMORY = Metric("memory when idle, MB", -1)
LOADED_MEMORY = Metric("memory after load, MB", -1)
BROKER_CPU = Metric("broker CPU s/GB", -1)
METRICS = [LAUNCH, IDLE_MEMORY, LOADED_MEMORY, THROUGHPUT, BROKER_CPU, P50, P99, CLIENT_CPU]
CHARTED = {LAUNCH, LOADED_MEMORY, THROUGHPUT, P50}

TARGETS = [  # How many times better than the rival minikafka's default mode is meant to be.
    ("produce-100B-1MB", THROUGHPUT, KAFKA, 1.25),
    ("produce-1KB-1MB", THROUGHPUT, KAFKA, 1.25),
    ("produce-100B-16KB", THROUGHPUT, KAFKA, 1.5),
    ("consume-1KB", THROUGHPUT, KAFKA, 1.25),
    ("round-trip", P50, KAFKA, 0.8),
    ("rf3-produce-1KB-1MB", THROUGHPUT, KAFKA, 2),
    ("rf3-produce-100B-16KB", THROUGHPUT, KAFKA, 5),
    ("rf3-round-trip", P50, KAFKA, 3),
    ("1-broker", LAUNCH, KAFKA, 15),
    ("3-brokers", LAUNCH, KAFKA, 60),
    ("1-broker", IDLE_MEMORY, KAFKA, 8),
    ("1-broker", LOADED_MEMORY, KAFKA, 8),
    ("3-brokers", IDLE_MEMORY, KAFKA, 20),
    ("3-brokers", LOADED_MEMORY, KAFKA, 20),
    ("produce-100B-1MB", THROUGHPUT, KFAKE, 1),
    ("produce-1KB-1MB", THROUGHPUT, KFAKE, 1),
    ("produce-100B-16KB", THROUGHPUT, KFAKE, 1),
    ("consume-1KB", THROUGHPUT, KFAKE, 1),
]

Samples = dict[str, list[float]]  # By contender.


class Report:
    def __init__(self, contenders: dict[str, str], machine: str, arguments: list[str]) -> None:
        self.contenders = contenders  # What each is, by name.
        self.machine = machine
        self.arguments = arguments
        self._rows: dict[str, dict[Metric, Samples]] = {}

    @classmethod
    def from_json(cls, document: Any) -> Self:
        report = cls(document["contenders"], document["machine"], document["arguments"])
        metrics = {metric.label: metric for metric in METRICS}
        for row in document["results"]:
            for value in row["samples"]:
                report.add(row["workload"], row["contender"], {metrics[row["measure"]]: value})
        return report

    def add(self, workload: str, contender: str, sample: Sample) -> None:
        for metric, value in sample.items():
            samples = self._rows.setdefault(workload, {}).setdefault(metric, {})
            samples.setdefault(contender, []).append(value)

    def rows(self) -> list[tuple[str, Metric, Samples]]:
        return [
            (workload, metric, {c: by[metric][c] for c in self.contenders if c in by[metric]})
            for workload, by in self._rows.items()
            for metric in METRICS
            if metric in by
        ]

    def as_markdown(self) -> str:
        lines = [
            [workload, metric.label, *(cell(metric, samples, each) for each in self.contenders)]
            for workload, metric, samples in self.rows()
        ]
        legend = "Median (lowest to highest)."
        if KAFKA in self.contenders:
            legend += " In bold: times better than Kafka; below 1, Kafka wins."
        parts = [table(["Workload", "Measure", *self.contenders], lines), legend]
        parts.append("\n".join(f"- {name}: {what}" for name, what in self.contenders.items()))
        if targets := self._targets():
            titles = ["Workload", "Measure", "Rival", "Target", "Times better", "By round", "Met"]
            parts.append(table(titles, targets))
        return "\n\n".join([*parts, f"{self.machine}."])

    def as_svg(self) -> str:
        return chart.draw(
            {
                f"{workload}: {metric.title}": {
                    name: values for name, values in samples.items() if name != NULL
                }
                for workload, metric, samples in self.rows()
                if metric in CHARTED and samples.keys() - {NULL}
            }
        )

    def as_json(self) -> dict[str, object]:
        results = [
            {
                "workload": workload,
                "measure": metric.label,
                "contender": contender,
                "median": statistics.median(values),
                "times_better_than_kafka": times_better(metric, samples, contender, KAFKA),
                "samples": values,
            }
            for workload, metric, samples in self.rows()
            for contender, values in samples.items()
        ]
        about = {"machine": self.machine, "arguments": self.arguments}
        return {**about, "contenders": self.contenders, "results": results}

    def _targets(self) -> list[list[str]]:
        lines = []
        for workload, metric, rival, target in TARGETS:
            samples = self._rows.get(workload, {}).get(metric, {})
            if (ratio := times_better(metric, samples, MINIKAFKA, rival)) is not None:
                pairs = zip(samples[MINIKAFKA], samples[rival], strict=False)
                by_round = [(ours / theirs) ** metric.better for ours, theirs in pairs]
                figures = f"{target:g}", figure(ratio), summary(by_round)
                lines.append([workload, metric.label, rival, *figures, verdict(ratio >= target)])
        return lines


def cell(metric: Metric, samples: Samples, contender: str) -> str:
    if contender not in samples:
        return ""
    ratio = times_better(metric, samples, contender, KAFKA)
    return summary(samples[contender]) + ("" if ratio is None else f" **{figure(ratio)}x**")


def times_better(metric: Metric, samples: Samples, contender: str, rival: str) -> float | None:
    if not metric.better or contender == rival or not samples.keys() >= {contender, rival}:
        return None
    ours, theirs = statistics.median(samples[contender]), statistics.median(samples[rival])
    if not ours or not theirs:  # Where CPU time comes in ticks, a short round may show none.
        return None
    return ours / theirs if metric.better > 0 else theirs / ours


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def table(titles: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *lines])
