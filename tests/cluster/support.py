"""What the test kit's tests share, beyond their fixtures."""

import subprocess
import sys
from textwrap import dedent

import pytest

in_both_modes = pytest.mark.parametrize("trio", ["thread", "processes"], indirect=True)


def values(cluster, topic="orders"):
    return [record.value for record in cluster.records(topic)]


def run_python(script):
    """Run a script in a fresh interpreter, which must succeed and complain of nothing."""
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
