"""`minikafka trace`: what the brokers really did, step by step. See docs/trace.md.

watch_points   which functions matter, and what to say about each
tracer         sees them run, through the interpreter's profiling hook
selection      keeps the steps that were asked for
text, diagram  show them
"""
