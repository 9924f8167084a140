"""JSON as a person would like to read it: an array as a table, an object as named lines."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from minikafka.host.logger import printable


def render(result: Any) -> Iterator[str]:
    if isinstance(result, list):
        yield from _table(result) if result else ["(none)"]
        return
    tables = {
        name: rows
        for name, rows in result.items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict)
    }
    yield from align([[name, _cell(name, result[name])] for name in result if name not in tables])
    for name, rows in tables.items():
        yield from ["", f"{printable(name)}:", *_table(rows)]


def _table(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    cells = [[_cell(name, value) for name, value in row.items()] for row in rows]
    return align([[name.removesuffix("_ms").upper() for name in rows[0]], *cells])


def align(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    # One long value must not push every other row off the screen.
    widths = [min(72, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(name: str, value: object) -> str:
    match value:
        case None | []:
            return "-"
        case int() if name == "time_ms":
            return datetime.fromtimestamp(value / 1000).time().isoformat("milliseconds")
        case str():
            return value
        case list() if all(isinstance(each, int | str) for each in value):
            return ",".join(map(str, value))
        case dict() if name != "body":
            return " ".join(f"{key}={_cell(key, each)}" for key, each in value.items())
    return json.dumps(value, ensure_ascii=False)
