"""Measuring a node. Broker code only counts and times; `metrics.py` gives the numbers names."""
