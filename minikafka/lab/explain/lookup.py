"""From what the user typed to the thing that they mean."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial

from minikafka.config.table import (
    BROKER_SETTINGS,
    CLIENT_METRICS_SETTINGS,
    GROUP_SETTINGS,
    TOPIC_SETTINGS,
    find_broker_setting,
)
from minikafka.lab.explain import answers, data
from minikafka.lab.explain.answers import Answer
from minikafka.observe.catalogue import CATALOGUE
from minikafka.wire.errors import Errors

Index = dict[str, Callable[[], Answer]]

FILLERS = re.compile(r"\b(an?|and|are|do|does|i|in|is|it|kafka|my|of|on|the|to|too|what|why)\b")
ENDINGS = re.compile(r"(?:(.)\1(?:ing|ed)|(?<=...)(?:ing|ed|es|e|s))$")  # "lagging" is "lag".
MIN_SHARE = 0.6
MAX_SUGGESTIONS = 5


def explain(term: str) -> Answer:
    """Raises ValueError, with the nearest terms, if it is none that we know."""
    term, index = term.strip(), _index()
    name = _bare(term)
    # Spelling tells apart what differs in nothing else: ConsumerLag is not "consumer lag".
    folded = {_fold(key): each for key, each in index.items()}
    if found := index.get(term) or index.get(name) or index.get(term.lower()):
        return found()
    if found := folded.get(_fold(name)):
        return found()
    if re.match(r"kafka[._][\w.]+(:|_)", term):
        facts = ["minikafka does not measure this. docs/metrics.md lists what it does."]
        return Answer(term, "metric", "", facts, see=_nearest(name, list(CATALOGUE)))
    if re.fullmatch(r"[A-Z]\w+\.[a-z]\w*", name) and name.split(".")[0] in answers.kafka_names():
        return answers.about_class(name)
    if re.fullmatch(r"[a-z]+|.* .*", term) and (answer := _by_words(term)):
        return answer
    nearest = _nearest(name, [key for key in index if not key.lstrip("-").isdigit()])
    nearest += [s.words[0] for s in data.symptoms() if _stems(term) & _stems(s.words[0])]
    nearest = list(dict.fromkeys(nearest))[:MAX_SUGGESTIONS]
    advice = f"Did you mean: {', '.join(nearest)}?" if nearest else "--list names all that can be."
    raise ValueError(f"{term!r} cannot be explained. {advice}")


def terms() -> dict[str, list[str]]:
    """Those that have more than a short answer, by kind."""
    return {
        "symptoms": [symptom.words[0] for symptom in data.symptoms()],
        **{table: list(data.entries(table)) for table in answers.TABLES},
        "classes": [name for name in answers.kafka_names() if "." not in name],
    }


def _index() -> Index:
    """Every name that is known. Of two kinds with the same name, the later here wins."""
    index: Index = {}
    for symptom in data.symptoms():
        for name in *symptom.words, *symptom.incidents[:1]:
            index[name] = partial(answers.about_symptom, symptom)
    for symptom in data.symptoms():
        for name in symptom.incidents:
            index.setdefault(name, partial(answers.about_symptom, symptom))
    index |= {name: partial(answers.about_class, name) for name in answers.kafka_names()}
    for metric in CATALOGUE.values():
        for name in metric.name, metric.prometheus_name:
            index[name] = partial(answers.about_metric, metric)
    for table in CLIENT_METRICS_SETTINGS, GROUP_SETTINGS, BROKER_SETTINGS, TOPIC_SETTINGS:
        index |= {name: partial(answers.about_setting, each) for name, each in table.items()}
    for code in Errors:
        java = data.java_exceptions().get(code.name)
        for name in code.name, str(code.value), java.name if java else code.name:
            index[name] = partial(answers.about_error, code)
    return index


def _bare(term: str) -> str:
    """The name in what may have been pasted from a log, a dashboard or a properties file."""
    if bean := re.match(r"(kafka\.[\w.]+):(?=.*\btype=([\w-]+)).*\bname=([\w-]+)", term):
        metric = CATALOGUE.get(bean[3])
        return bean[3] if metric and metric.bean == f"{bean[1]}:{bean[2]}" else term
    if sample := re.match(r"((?:mini)?kafka_\w+?)(_total|_sum|_count|_bucket)?(\{|$)", term):
        return sample[1]
    if java := re.match(r"(?:org\.apache\.)?kafka\.(?:[a-z0-9]+\.)*([A-Z][\w.]*)", term):
        return java[1]
    if setting := find_broker_setting(term.partition("=")[0]):
        return setting.name
    return term.partition("=")[0].removeprefix("Errors.").removesuffix("()")


def _fold(name: str) -> str:
    """The same for the spellings of each client: NotCoordinatorError, ERR_NOT_COORDINATOR."""
    return re.sub(r"^(rd_kafka_resp_)?err_|[\W_]|(?<=.)(exception|error)$", "", name.lower())


def _by_words(term: str) -> Answer | None:
    """The symptom with a phrase that shares most words with the term, and most of either's."""
    asked = _stems(term)

    def score(phrase: str) -> tuple[int, float]:
        common, words = len(asked & _stems(phrase)), len(_stems(phrase))
        share = max(common / words, common / len(asked)) if common else 0
        return (common, common / words) if share >= MIN_SHARE else (0, 0)

    scored = [(max(map(score, each.words)), each) for each in data.symptoms()]
    scored = sorted((each for each in scored if each[0][0]), key=lambda each: each[0], reverse=True)
    if not scored:
        return None
    answer = answers.about_symptom(scored[0][1])
    as_good = [each.words[0] for (common, _), each in scored[1:] if common == scored[0][0][0]]
    return answer._replace(see=list(dict.fromkeys([*as_good, *answer.see])))


def _stems(text: str) -> set[str]:
    words = re.findall(r"[a-z0-9]+", FILLERS.sub("", text.lower()))
    return {ENDINGS.sub(r"\1", word) for word in words}


def _nearest(name: str, known: list[str]) -> list[str]:
    folded, by_fold = _fold(name), {_fold(each): each for each in reversed(known)}
    close = get_close_matches(folded, by_fold, MAX_SUGGESTIONS, cutoff=0.75)
    containing = sorted((each for each in by_fold if folded and folded in each), key=len)
    return [by_fold[each] for each in dict.fromkeys([*close, *containing])][:MAX_SUGGESTIONS]
