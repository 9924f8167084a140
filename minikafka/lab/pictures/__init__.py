"""An incident's report and a cluster's dashboard: the same charts, from the same frames."""

from minikafka.lab.pictures.report import require_charts, write_report

__all__ = ["require_charts", "write_report"]
