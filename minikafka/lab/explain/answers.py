"""What is said about an error code, a setting, a metric, a symptom and a class of Kafka's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from minikafka.config import BROKER_SETTINGS, TOPIC_SETTINGS, Setting, has_effect
from minikafka.lab.explain import data, source
from minikafka.lab.explain.data import Entry, Symptom
from minikafka.lab.explain.source import Place
from minikafka.lab.trace.watch_points import WATCH_POINTS
from minikafka.observe.catalogue import Metric
from minikafka.wire.errors import Errors

TABLES = "errors", "settings", "metrics"
MAX_INCIDENTS = 3
SCOPES = {
    "read-only": "broker setting, fixed at start",
    "per-broker": "broker setting, alterable for one broker",
    "cluster-wide": "broker setting, alterable for one broker or all",
}


class Answer(NamedTuple):
    name: str
    kind: str
    meaning: str
    facts: Sequence[str] = ()
    ours: Sequence[Place] = ()
    kafka: Sequence[str] = ()
    incidents: Sequence[str] = ()
    test: str = ""
    trace: str = ""
    see: Sequence[str] = ()


def about_error(code: Errors) -> Answer:
    facts = [f"Code {code.value}."]
    if java := data.java_exceptions().get(code.name):
        facts.append(f"In Java, {java.name}, which is {'' if java.retriable else 'not '}retriable.")
    places = source.places_of_error(code.name) if code else []
    if code and not places:
        facts.append("minikafka's brokers never choose it, but faults.fail_requests can send it.")
    return _from_table("errors", Answer(code.name, "error code", "", facts, places), code.name)


def about_setting(setting: Setting) -> Answer:
    name = setting.name
    default = f"default here {setting.default}" if setting.default else "no default"
    facts = [f"Type {setting.type.name.lower()}, {default}."]
    answer = Answer(name, SCOPES.get(setting.scope, f"{setting.scope} setting"), "", facts)
    inheritor = next((each for each in TOPIC_SETTINGS.values() if name in each.synonyms), None)
    if not has_effect(name):
        facts.append("It has no effect in minikafka, which only checks, keeps and describes it.")
        return answer
    if inheritor and name not in data.entries("settings"):
        facts.append(f"It gives {inheritor.name} to the topics that set none.")
        return about_setting(inheritor)._replace(name=name, kind=answer.kind, facts=facts)
    if name in TOPIC_SETTINGS and name in BROKER_SETTINGS:
        answer = answer._replace(kind="topic and broker setting")
    elif setting.synonyms:
        facts.append(f"Unless set, it follows the broker's {' or '.join(setting.synonyms)}.")
    answer = answer._replace(ours=source.places_of_setting(name))
    return _from_table("settings", answer, name, *setting.synonyms)


def about_metric(metric: Metric) -> Answer:
    suffix = "_total" if metric.kind == "counter" else ""
    facts = [f"A {metric.kind}, at /metrics as {metric.prometheus_name}{suffix}."]
    if metric.bean:
        facts.append(f"In JMX, {metric.bean.replace(':', ':type=')},name={metric.name}.")
    else:
        facts.append("Kafka has no metric of this name.")
    places = source.places_of_metric(metric.name)
    answer = Answer(metric.name, "metric", f"{metric.meaning}.", facts, places)
    return _from_table("metrics", answer, metric.name)


def about_symptom(symptom: Symptom) -> Answer:
    places = [place for symbol in symptom.ours if (place := source.place_of(symbol))]
    return Answer(
        symptom.words[0],
        "symptom",
        symptom.meaning,
        ours=places,
        kafka=symptom.kafka,
        incidents=symptom.incidents,
        test=symptom.test,
        trace=symptom.trace,
        see=symptom.see,
    )


def about_class(name: str) -> Answer:
    """`name` is `Class` or `Class.method`. What the class is for is our module's own lesson."""
    owner, _, method = name.partition(".")
    modules = [m for m in source.mirrors() if any(_owner(each) == owner for each in m.names)]
    modules.sort(key=lambda module: (name not in module.names, owner not in module.names))
    places = [
        place
        for watch in WATCH_POINTS
        if _covers(name, watch.kafka)
        and not watch.at_caller
        and (method or not modules)
        and (place := source.place_of(watch.function))
    ]
    ours = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", method).lower().replace("_hw", "_high_watermark")
    defined = {each.file: source.definitions(each.file, ours or owner) for each in modules}
    places += [place for each in defined.values() for place in each]
    facts = []
    if not method or not places:
        places += [Place(file, 1, "") for file, found in defined.items() if not found]
        if method:
            facts.append("No function here is known to match this method.")
    modules.sort(key=lambda module: not defined[module.file])
    cited_by = [term for term, names in citations() if any(_covers(name, each) for each in names)]
    symptoms = [each for each in data.symptoms() if each.words[0] in cited_by]
    tests = [each.test for each in symptoms] + [
        data.entries(table).get(term, Entry()).test for table in TABLES for term in cited_by
    ]
    return Answer(
        name,
        f"{'method' if method else 'class'} of Apache Kafka",
        modules[0].lesson
        if modules
        else "No module mirrors it, but it has a part in the terms below.",
        facts,
        list(dict.fromkeys(places)),
        incidents=_incidents_of(symptoms),
        test=next(filter(None, tests), ""),
        see=cited_by,
    )


def citations() -> list[tuple[str, Sequence[str]]]:
    """Each term that has a written meaning, with the methods of Kafka that it cites."""
    cited: list[tuple[str, Sequence[str]]] = [(s.words[0], s.kafka) for s in data.symptoms()]
    return cited + [
        (n, entry.kafka) for table in TABLES for n, entry in data.entries(table).items()
    ]


def kafka_names() -> list[str]:
    """Every class and method of Kafka that is cited anywhere."""
    names = [name for module in source.mirrors() for name in module.names]
    names += [watch.kafka for watch in WATCH_POINTS if watch.kafka]
    names += [name for _, cited in citations() for name in cited]
    return sorted({*names, *map(_owner, names)})


def _from_table(table: str, answer: Answer, *mentions: str) -> Answer:
    entry = data.entries(table).get(answer.name, Entry())
    symptoms = [each for each in data.symptoms() if answer.name in each.see]
    return answer._replace(
        meaning=entry.meaning or answer.meaning,
        kafka=entry.kafka,
        incidents=_incidents_of(symptoms, source.incidents_that_mention(*mentions)),
        test=entry.test,
        see=[each.words[0] for each in symptoms],
    )


def _incidents_of(symptoms: list[Symptom], others: Sequence[str] = ()) -> list[str]:
    names = [*(name for each in symptoms for name in each.incidents[:1]), *others]
    return list(dict.fromkeys(names))[:MAX_INCIDENTS]


def _owner(name: str) -> str:
    return name.partition(".")[0]


def _covers(name: str, cited: str) -> bool:
    return name in (cited, _owner(cited))
