"""Finds incidents, and runs one to its end."""

import pkgutil
import runpy
import traceback
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from minikafka.lab import incidents
from minikafka.lab.recording import Check, Recording
from minikafka.lab.story import Options, Story, StoryFailedError, StorySkippedError
from minikafka.lab.terminal import Terminal


class Incident(NamedTuple):
    name: str
    summary: str
    description: str
    run: Callable[[Story], None]
    causes: tuple[str, ...]
    runs_on_kafka: bool


def run_incident(incident: Incident, options: Options, terminal: Terminal) -> Recording:
    recording = Recording(incident.name, incident.summary, incident.description)
    recording.cause = options.cause or next(iter(incident.causes), None)
    if options.cause not in (None, *incident.causes):
        causes = ", ".join(incident.causes) or "none to choose from"
        raise ValueError(f"{incident.name} has no cause {options.cause!r}; it has {causes}")
    import_module("kafka")  # This takes a second of CPU, which must not fall inside the story.
    terminal.begin(recording)
    story = Story(recording, options, terminal)
    try:
        with closing(story):
            incident.run(story)
            story.finish()
        if not recording.checks:
            story.check("The story checks something", "no checks", passed=False)
        recording.outcome = "passed"
    except StorySkippedError as reason:
        recording.outcome, recording.reason = "skipped", str(reason)
    except StoryFailedError as reason:
        recording.reason = str(reason)
    except BrokenPipeError:
        raise
    except Exception as error:
        traceback.print_exc()
        recording.reason = f"{type(error).__name__}: {error}"
        recording.checks.append(
            Check(story.now(), "The story runs to its end", recording.reason, passed=False)
        )
    recording.duration_s = story.now()
    terminal.end(recording)
    return recording


def incident_names() -> list[str]:
    modules = pkgutil.iter_modules(incidents.__path__)
    return sorted(each.name.replace("_", "-") for each in modules if each.name[0] != "_")


def load_incident(name: str) -> Incident:
    """One of the lab's incidents by its name, or a user's by the path of its file."""
    if name.endswith(".py"):
        members, name = runpy.run_path(name), Path(name).stem
    elif name in incident_names():
        members = vars(import_module(f"{incidents.__name__}.{name.replace('-', '_')}"))
    else:
        raise ValueError(f"there is no incident {name!r}; `minikafka incident list` names them")
    if not callable(members.get("run")):
        raise ValueError(f"{name} defines no function run(story)")
    summary, _, description = (members["__doc__"] or "").strip().partition("\n")
    return Incident(
        name,
        summary,
        description.strip(),
        members["run"],
        tuple(members.get("CAUSES", ())),
        members.get("RUNS_ON_KAFKA", False),
    )
