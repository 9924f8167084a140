"""EndTxn: commit or abort. Success means that the decision is durable, and markers will follow.

Version 5 bumps the epoch with each transaction (`transaction.version` 2), and is not served.
"""

from minikafka.broker import Broker
from minikafka.coordinator.transaction.errors import errors_known_to
from minikafka.coordinator.transaction.metadata import Producer
from minikafka.network.request_channel import Request
from minikafka.wire.messages.end_txn import EndTxnRequest, EndTxnResponse


async def handle(broker: Broker, request: Request[EndTxnRequest]) -> EndTxnResponse:
    body = request.body
    with errors_known_to(request):
        await broker.transaction_coordinator.end_transaction(
            body.transactional_id, Producer(body.producer_id, body.producer_epoch), body.committed
        )
    return EndTxnResponse()
