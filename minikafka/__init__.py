"""A replicated Kafka cluster in Python that starts in a blink and breaks on command."""

__version__ = "0.1.0"
