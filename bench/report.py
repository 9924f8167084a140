"""Collect samples, and show them as a Markdown table or as JSON."""

import statistics
from typing import NamedTuple

from bench.servers import KAFKA


class Metric(NamedTuple):
    label: str
    better: int  # 1 when more is better, -1 when less is, 0 when it is no contest


LAUNCH = Metric("launch to ready, ms", -1)
IDLE_MEMORY = Metric("memory when idle, MB", -1)
LOADED_MEMORY = Metric("memory after load, MB", -1)
THROUGHPUT = Metric("MB/s", 1)
BROKER_CPU = Metric("broker CPU s/GB", -1)
CLIENT_CPU = Metric("client CPU, % of a core", 0)
P50 = Metric("p50, µs", -1)
P99 = Metric("p99, µs", -1)

Sample = dict[Metric, float]


class Report:
    def __init__(self, contenders: list[str]) -> None:
        self.contenders = contenders
        self.rows: dict[tuple[str, Metric], dict[str, list[float]]] = {}

    def add(self, workload: str, contender: str, sample: Sample) -> None:
        for metric, value in sample.items():
            self.rows.setdefault((workload, metric), {}).setdefault(contender, []).append(value)

    def as_markdown(self) -> str:
        lines = [["Workload", "Measure", *self.contenders], ["---"] * (2 + len(self.contenders))]
        workloads = [workload for workload, _ in self.rows]
        for workload, metric in sorted(self.rows, key=lambda row: workloads.index(row[0])):
            samples = self.rows[workload, metric]
            cells = [cell(metric, samples, contender) for contender in self.contenders]
            lines.append([workload, metric.label, *cells])
        legend = "Median (lowest to highest)."
        if KAFKA.name in self.contenders:
            legend += " In bold: times better than Kafka; below 1, Kafka wins."
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{legend}"

    def as_json(self) -> list[dict[str, object]]:
        return [
            {
                "workload": workload,
                "measure": metric.label,
                "contender": contender,
                "median": statistics.median(values),
                "times_better_than_kafka": times_better(metric, samples, contender),
                "samples": values,
            }
            for (workload, metric), samples in self.rows.items()
            for contender, values in samples.items()
        ]


def cell(metric: Metric, samples: dict[str, list[float]], contender: str) -> str:
    values = samples[contender]
    text = figure(statistics.median(values))
    if len(values) > 1:
        text += f" ({figure(min(values))} to {figure(max(values))})"
    if (ratio := times_better(metric, samples, contender)) is not None:
        text += f" **{figure(ratio)}x**"
    return text


def times_better(metric: Metric, samples: dict[str, list[float]], contender: str) -> float | None:
    if not metric.better or contender == KAFKA.name or KAFKA.name not in samples:
        return None
    ours, kafkas = statistics.median(samples[contender]), statistics.median(samples[KAFKA.name])
    if not ours or not kafkas:  # CPU time comes in ticks, so a short round may show none
        return None
    return ours / kafkas if metric.better > 0 else kafkas / ours


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
