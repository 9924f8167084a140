"""ListTransactions: the transactional ids that this broker coordinates and every filter admits."""

import re

from minikafka.broker import Broker
from minikafka.coordinator.transaction.metadata import State
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.list_transactions import (
    ListTransactionsRequest,
    ListTransactionsResponse,
    TransactionState,
)


async def handle(
    broker: Broker, request: Request[ListTransactionsRequest]
) -> ListTransactionsResponse:
    body, clock = request.body, broker.host.clock
    try:
        pattern = re.compile(body.transactional_id_pattern or "(?s).*")
    except (re.error, OverflowError, RecursionError):
        raise KafkaError(Errors.INVALID_REGULAR_EXPRESSION) from None
    listed = [
        TransactionState(each.transactional_id, each.producer.id, each.state.label)
        for each in broker.transaction_coordinator.transactions()
        if (not body.state_filters or each.state.label in body.state_filters)
        and (not body.producer_id_filters or each.producer.id in body.producer_id_filters)
        and (body.duration_filter < 0 or clock.age_ms(each.start_ms) > body.duration_filter)
        and pattern.fullmatch(each.transactional_id)
    ]
    unknown = sorted(set(body.state_filters) - {state.label for state in State})
    return ListTransactionsResponse(unknown_state_filters=unknown, transaction_states=listed)
