"""DeleteAcls is refused as DescribeAcls is."""

from minikafka.apis.describe_acls import handle

__all__ = ["handle"]
