"""The incident lab: production failures to replay, see and diagnose. See docs/incidents.md."""

from minikafka.lab.story import Story

__all__ = ["Story"]
