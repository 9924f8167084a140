"""Which files are generated, and from what."""

from pathlib import Path

from protocol.emitter import emit_api_specs, emit_module, emit_package
from protocol.parser import parse

SCHEMA_DIRECTORY = Path(__file__).parent / "schemas"
OUTPUT_DIRECTORY = Path(__file__).parent.parent / "minikafka" / "wire" / "messages"


def generate() -> dict[str, str]:
    """The source of every file in the messages package, by file name."""
    schemas = {path.stem: parse(path) for path in sorted(SCHEMA_DIRECTORY.glob("*.schema"))}
    return {
        "__init__.py": emit_package(),
        "api_specs.py": emit_api_specs(schemas),
        **{f"{module}.py": emit_module(module, structs) for module, structs in schemas.items()},
    }
