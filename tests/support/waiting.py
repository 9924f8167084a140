"""Waiting for a cluster to get somewhere."""

import time


def wait_until(probe, condition=bool, *, what=None, timeout_s=30):
    """Call `probe` until `condition` holds for its result, and return that result.

    Give the two apart, so that a failure can say what it saw:

        wait_until(partition.end_offset, lambda offset: offset == 3)
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not condition(seen := probe()):
        if time.monotonic() > deadline:
            goal = what or probe.__qualname__
            raise AssertionError(f"waited {timeout_s} s for {goal}; last saw {seen!r}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
    return seen
