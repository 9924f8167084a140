"""A sweep's results: as a table with bars, as a chart, as JSON, and beside an older run's."""

import json
import math
import statistics
from collections.abc import Collection, Sequence
from pathlib import Path

from minikafka.lab.bench import chart
from minikafka.lab.bench.figures import CLIENT_CPU, P50, P99, THROUGHPUT, Metric, figure, summary
from minikafka.lab.bench.sweep import BATCHING, METRICS, Case, Results

Row = dict[str, str]

CONTESTED = THROUGHPUT, P50, P99
BAR_WIDTH, MIN_BAR_WIDTH, FIGURE_WIDTH = 40, 10, 12
# With four samples a side, chance alone parts the two ranges once in 35 comparisons.
MIN_ROUNDS_TO_JUDGE = 4
MIN_CHANGE = 0.05


def table(results: Results, *, ranges: bool) -> list[Row]:
    fields = _varying(results)
    show = summary if ranges else _median
    return [
        _columns(case, fields)
        | {metric.label: show(samples[metric]) for metric in CONTESTED}
        | {BATCHING.label: _median(samples[BATCHING])}
        | {"client CPU": f"{statistics.median(samples[CLIENT_CPU]):.0f}%"}
        for case, samples in results.items()
    ]


def constants(results: Results) -> str:
    varying = _varying(results)
    return _label(next(iter(results)), [each for each in Case._fields if each not in varying])


def bars(results: Results, columns: int) -> list[str]:
    lines = []
    for title, panel in _panels(results, [THROUGHPUT, P50]).items():
        medians = {label: statistics.median(values) for label, values in panel.items()}
        width = max(map(len, medians))
        longest = min(BAR_WIDTH, max(MIN_BAR_WIDTH, columns - width - FIGURE_WIDTH))
        scale = longest / (max(medians.values()) or 1)
        lines += ["", title]
        for label, median in medians.items():
            lines.append(f"{label:<{width}}  {'█' * round(scale * median) or '▏'} {figure(median)}")
    return lines


def as_svg(results: Results) -> str:
    return chart.draw(_panels(results, CONTESTED))


def as_json(results: Results) -> list[object]:
    return [
        {"case": case._asdict(), "samples": {metric.label: samples[metric] for metric in METRICS}}
        for case, samples in results.items()
    ]


def load(path: Path) -> Results:
    results: Results = {}
    try:
        for row in json.loads(path.read_bytes())["results"]:
            samples = {each: [*map(float, row["samples"][each.label])] for each in CONTESTED}
            results[Case(**row["case"])] = samples
        lists = [values for samples in results.values() for values in samples.values()]
        if lists and all(lists) and all(0 < x < math.inf for values in lists for x in values):
            return results
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(f"{path} was not written by `minikafka bench --json`")


def compare(old: Results, new: Results) -> tuple[list[str], list[Row]]:
    """The settings that differ between whole runs, and what became of each case that both have."""
    swept = [each for each in Case._fields if each in _varying(old) or each in _varying(new)]
    first_old, first_new = next(iter(old)), next(iter(new))
    changes = [
        f"{_flag(field)} {was} -> {now}"
        for field, was, now in zip(Case._fields, first_old, first_new, strict=True)
        if field not in swept and was != now
    ]
    before = {_label(case, swept): samples for case, samples in old.items()}
    rows = [
        _columns(case, swept) | _change(metric, was[metric], samples[metric])
        for case, samples in new.items()
        if (was := before.get(_label(case, swept)))
        for metric in CONTESTED
    ]
    return changes, rows


def _change(metric: Metric, old: list[float], new: list[float]) -> Row:
    change = statistics.median(new) / statistics.median(old) - 1
    if min(len(old), len(new)) < MIN_ROUNDS_TO_JUDGE:
        verdict = "too few rounds to tell"
    elif abs(change) < MIN_CHANGE or (min(new) <= max(old) and min(old) <= max(new)):
        verdict = "within the noise"
    else:
        verdict = "better" if change * metric.better > 0 else "worse"
    figures = {"before": summary(old), "now": summary(new), "change": f"{change:+.0%}"}
    return {"measure": metric.label, **figures, "verdict": verdict}


def _median(values: Sequence[float]) -> str:
    return figure(statistics.median(values))


def _panels(results: Results, metrics: Sequence[Metric]) -> dict[str, chart.Panel]:
    fields = _varying(results)
    return {
        metric.title: {_label(case, fields): samples[metric] for case, samples in results.items()}
        for metric in metrics
    }


def _varying(cases: Collection[Case]) -> list[str]:
    return [field for field in Case._fields if len({getattr(each, field) for each in cases}) > 1]


def _columns(case: Case, fields: Sequence[str]) -> Row:
    return {_flag(field): str(getattr(case, field)) for field in fields}


def _label(case: Case, fields: Sequence[str]) -> str:
    return " ".join(f"{name}={value}" for name, value in _columns(case, fields).items())


def _flag(field: str) -> str:
    return field.replace("_", "-")
