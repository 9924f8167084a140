"""Which form of the core runs: the one that the build compiled (see setup.py), or its source.

Python prefers a compiled module to the source beside it. Debuggers and profilers see only source,
so `MINIKAFKA_PURE_PYTHON=1` turns that preference round.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader


def use_source() -> None:
    """Call this before any module of the core is imported."""
    sys.meta_path.insert(0, _SourceFinder())


def is_compiled() -> bool:
    from minikafka.wire import record_walk

    return not record_walk.__file__.endswith(".py")


class _SourceFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not (path and name.startswith("minikafka.")):
            return None
        return FileFinder(path[0], (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)
