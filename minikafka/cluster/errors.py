"""What a Cluster raises. A bad argument or setting is a ValueError."""


class ClusterError(Exception):
    """The cluster could not do what was asked, or a node met a bug in minikafka."""


class WaitTimeoutError(ClusterError, TimeoutError):
    """A wait ran out. The message says what was seen instead."""
