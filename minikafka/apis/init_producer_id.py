"""InitProducerId: the id and epoch that a producer numbers its batches under.

Any broker serves a producer that is only idempotent. One with a transactional id asks its
coordinator, which fences the id's previous producer.
"""

from minikafka.broker import Broker
from minikafka.coordinator.transaction.errors import errors_known_to
from minikafka.coordinator.transaction.metadata import NO_EPOCH, NO_PRODUCER_ID, Producer
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse


async def handle(broker: Broker, request: Request[InitProducerIdRequest]) -> InitProducerIdResponse:
    body = request.body
    is_new = body.producer_id == NO_PRODUCER_ID
    if is_new != (body.producer_epoch == NO_EPOCH) or body.transactional_id == "":
        raise KafkaError(Errors.INVALID_REQUEST)
    if body.transactional_id is None:
        return InitProducerIdResponse(producer_id=await broker.producer_ids.generate())
    caller = None if is_new else Producer(body.producer_id, body.producer_epoch)
    with errors_known_to(request):
        producer = await broker.transaction_coordinator.init_producer_id(
            body.transactional_id, body.transaction_timeout_ms, caller
        )
    return InitProducerIdResponse(producer_id=producer.id, producer_epoch=producer.epoch)
