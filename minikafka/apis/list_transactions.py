"""ListTransactions: the transactional ids that this broker coordinates and every filter admits."""

from minikafka.broker import Broker
from minikafka.coordinator.patterns import compile_pattern
from minikafka.coordinator.transaction.metadata import State
from minikafka.network.request_channel import Request
from minikafka.wire.messages.list_transactions import (
    ListTransactionsRequest,
    ListTransactionsResponse,
    TransactionState,
)


async def handle(
    broker: Broker, request: Request[ListTransactionsRequest]
) -> ListTransactionsResponse:
    body, clock = request.body, broker.host.clock
    matches = compile_pattern(body.transactional_id_pattern or "(?s).*")
    states, producer_ids = set(body.state_filters), set(body.producer_id_filters)
    listed = [
        TransactionState(each.transactional_id, each.producer.id, each.state.label)
        for each in broker.transaction_coordinator.transactions()
        if (not states or each.state.label in states)
        and (not producer_ids or each.producer.id in producer_ids)
        and (body.duration_filter < 0 or clock.age_ms(each.start_ms) > body.duration_filter)
        and matches(each.transactional_id)
    ]
    unknown = sorted(states - {state.label for state in State})
    return ListTransactionsResponse(unknown_state_filters=unknown, transaction_states=listed)
