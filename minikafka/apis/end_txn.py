"""EndTxn: commit or abort. Success means that the decision is durable, and markers will follow.

Version 5 is `transaction.version` 2: the answer holds the epoch of the next transaction.
"""

from minikafka.broker import Broker
from minikafka.coordinator.transaction.errors import errors_known_to
from minikafka.coordinator.transaction.metadata import Producer
from minikafka.network.request_channel import Request
from minikafka.wire.messages.end_txn import EndTxnRequest, EndTxnResponse

FIRST_VERSION_THAT_BUMPS_EPOCH = 5


async def handle(broker: Broker, request: Request[EndTxnRequest]) -> EndTxnResponse:
    body, coordinator = request.body, broker.transaction_coordinator
    producer = Producer(body.producer_id, body.producer_epoch)
    if request.version >= FIRST_VERSION_THAT_BUMPS_EPOCH:
        bumped = await coordinator.end_and_bump(body.transactional_id, producer, body.committed)
        return EndTxnResponse(producer_id=bumped.id, producer_epoch=bumped.epoch)
    with errors_known_to(request):
        await coordinator.end_transaction(body.transactional_id, producer, body.committed)
    return EndTxnResponse()
