"""Every incident holds with its fault and fails without it, run as a user runs it."""

import json
import subprocess
import sys

import pytest

from minikafka.lab.runner import incident_names, load_incident

COMMAND = [sys.executable, "-m", "minikafka", "incident"]
RUNS = [
    pytest.param([name, *flags], id="-".join([name, *flags[1:]]))
    for name in incident_names()
    for flags in [["--cause", cause] for cause in load_incident(name).causes] or [[]]
]


def incident(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)


def run_json(*arguments):
    process = incident("run", *arguments, "--json")
    result = json.loads(process.stdout)
    if result["outcome"] == "skipped":
        pytest.skip(result["reason"])
    return process, result


@pytest.mark.parametrize("arguments", RUNS)
def test_the_story_holds(arguments):
    process, result = run_json(*arguments)
    assert process.returncode == 0, process.stderr
    assert result["name"] == arguments[0]
    assert result["passed"]
    assert all(check["claim"] and check["passed"] for check in result["checks"])


@pytest.mark.parametrize("arguments", RUNS)
def test_without_its_fault_the_story_does_not_hold(arguments):
    process, result = run_json(*arguments, "--without-fault")
    assert process.returncode == 1, process.stderr
    assert not result["passed"]
    assert "Left out" in process.stderr
    assert result["reason"].startswith("not true"), "a check must fail, not the script"
