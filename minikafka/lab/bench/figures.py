"""What is measured, and how a set of samples is put into words."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Metric(NamedTuple):
    label: str
    better: int  # 1 when more is better, -1 when less is, 0 when it is no contest.

    @property
    def title(self) -> str:
        return f"{self.label} ({'more' if self.better > 0 else 'less'} is better)"


THROUGHPUT = Metric("MB/s", 1)
CLIENT_CPU = Metric("client CPU, % of a core", 0)
P50 = Metric("p50, µs", -1)
P99 = Metric("p99, µs", -1)

Sample = dict[Metric, float]


def percentiles(seconds: Sequence[float]) -> Sample:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {P50: 1e6 * cuts[49], P99: 1e6 * cuts[98]}


def summary(values: Sequence[float]) -> str:
    """The median, and the range if there is one."""
    text = figure(statistics.median(values))
    return f"{text} ({figure(min(values))} to {figure(max(values))})" if values[1:] else text


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
