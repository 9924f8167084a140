"""Faults on the real machinery. `api.py` is what users call.

A lasting fault is a rule (`rules.py`). The cluster sends every node the rules in force, and the
node's own network, disk and request handler, which wrap the real ones, obey them.
"""
