"""InitProducerId: the id and epoch that an idempotent producer numbers its batches under."""

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse


async def handle(broker: Broker, request: Request[InitProducerIdRequest]) -> InitProducerIdResponse:
    body = request.body
    if (body.producer_id == -1) != (body.producer_epoch == -1) or body.transactional_id == "":
        raise KafkaError(Errors.INVALID_REQUEST)
    if body.transactional_id is not None:
        raise KafkaError(Errors.NOT_COORDINATOR)
    return InitProducerIdResponse(producer_id=await broker.producer_ids.generate())
