"""Samples to Prometheus's text format, and back."""

from collections.abc import Iterable

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from minikafka.observe.catalogue import CATALOGUE
from minikafka.observe.metrics import Sample

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Families(dict[str, Metric]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


def render(samples: Iterable[Sample]) -> bytes:
    families = _Families()
    for sample in samples:
        name, _, suffix = sample.name.partition("_")
        metric = CATALOGUE[name]
        if name not in families:
            bean = f" ({metric.bean.replace(':', ':type=')},name={name})" if metric.bean else ""
            families[name] = Metric(metric.prometheus_name, metric.meaning + bean, metric.kind)
        suffix = "total" if metric.kind == "counter" else suffix
        full_name = f"{metric.prometheus_name}_{suffix}" if suffix else metric.prometheus_name
        families[name].add_sample(full_name, sample.labels, sample.value)
    return generate_latest(families)


def parse(text: str) -> list[Sample]:
    """The metrics of our catalogue that the text holds."""
    names = {metric.prometheus_name: name for name, metric in CATALOGUE.items()}
    return [
        Sample(
            names[family.name] + sample.name.removeprefix(family.name).removesuffix("_total"),
            sample.labels,
            sample.value,
        )
        for family in text_string_to_metric_families(text)
        if family.name in names
        for sample in family.samples
    ]
