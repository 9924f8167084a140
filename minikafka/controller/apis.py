"""The requests that the controller serves. They come from brokers, which forward their clients'.

Mirrors Kafka's ControllerApis.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from minikafka.network.request_channel import Request
from minikafka.wire.api_keys import API_SPECS, ApiKeys, versions_of
from minikafka.wire.codec import Message
from minikafka.wire.error_responses import error_response
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.describe_cluster import DescribeClusterResponse
from minikafka.wire.messages.fetch import (
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    PartitionData,
)

if TYPE_CHECKING:
    from minikafka.controller.controller import Controller
    from minikafka.security.acls.authorizer import Authorizer

# Each is a function `(controller, request) -> response`, named after its API, in this module.
ADMIN_OPERATIONS: dict[int, str] = {
    ApiKeys.CREATE_TOPICS: "topics",
    ApiKeys.DELETE_TOPICS: "topics",
    ApiKeys.CREATE_ACLS: "acls",
    ApiKeys.DELETE_ACLS: "acls",
    ApiKeys.CREATE_PARTITIONS: "partitions",
    ApiKeys.ALTER_CONFIGS: "configs",
    ApiKeys.INCREMENTAL_ALTER_CONFIGS: "configs",
    ApiKeys.ALTER_CLIENT_QUOTAS: "client_quotas",
    ApiKeys.ELECT_LEADERS: "elect_leaders",
    ApiKeys.ALTER_PARTITION_REASSIGNMENTS: "reassignment",
    ApiKeys.LIST_PARTITION_REASSIGNMENTS: "reassignment",
    ApiKeys.ALTER_USER_SCRAM_CREDENTIALS: "scram",
    ApiKeys.DESCRIBE_QUORUM: "quorum",
    ApiKeys.ASSIGN_REPLICAS_TO_DIRS: "directories",
}


class ControllerApis:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._operations: dict[int, Callable[[Any], Message]] = {
            ApiKeys.BROKER_REGISTRATION: controller.cluster_control.register_broker,
            ApiKeys.BROKER_HEARTBEAT: controller.cluster_control.process_heartbeat,
            ApiKeys.UNREGISTER_BROKER: controller.cluster_control.unregister_broker,
            ApiKeys.ALLOCATE_PRODUCER_IDS: controller.cluster_control.allocate_producer_ids,
            ApiKeys.ALTER_PARTITION: controller.replication_control.alter_partition,
            ApiKeys.DESCRIBE_CLUSTER: self._describe_cluster,
        }
        served = ApiKeys.FETCH, *self._operations, *ADMIN_OPERATIONS
        self.versions = {key: versions_of(key) for key in served}
        self.authorizer: Authorizer | None = None
        if controller.config.authorizer_class_name:
            from minikafka.security.acls import authorizer

            self.authorizer = authorizer.Authorizer(
                controller.host, controller.config, controller.image
            )

    async def handle(self, request: Request[Any]) -> Message:
        try:
            if self.authorizer:  # A broker has checked its client's ACLs before it forwards.
                self.authorizer.require_broker(request)
            if request.header.api_key == ApiKeys.FETCH:
                return await self._fetch(request.body)
            response = self.decide(request.body)
        except KafkaError as error:
            response = error_response(request.body, error)
        except OSError as error:
            self._controller.host.logger.error(f"Cannot read the metadata log: {error}")
            failure = KafkaError(Errors.KAFKA_STORAGE_ERROR, "The controller's disk has failed.")
            response = error_response(request.body, failure)
        await self._controller.store.until_durable()
        return response

    def decide(self, body: Message) -> Message:
        if operation := self._operations.get(body.API_KEY):
            return operation(body)
        module = import_module(f"minikafka.controller.{ADMIN_OPERATIONS[body.API_KEY]}")
        response: Message = getattr(module, API_SPECS[body.API_KEY].module)(self._controller, body)
        return response

    async def _fetch(self, request: FetchRequest) -> FetchResponse:
        """A long poll of the metadata log."""
        if not (request.topics and request.topics[0].partitions):
            raise KafkaError(Errors.INVALID_REQUEST)
        store, topic = self._controller.store, request.topics[0]
        if request.cluster_id not in (None, store.cluster_id):
            raise KafkaError(Errors.INCONSISTENT_CLUSTER_ID)
        offset, max_bytes = (
            topic.partitions[0].fetch_offset,
            topic.partitions[0].partition_max_bytes,
        )
        broker_id = request.replica_state.replica_id if request.replica_state else -1
        if broker_id in self._controller.image.brokers:
            store.note_fetch(broker_id, offset)
        await store.committed.until(lambda: store.log.high_watermark != offset, request.max_wait_ms)
        data = PartitionData(high_watermark=store.log.high_watermark)
        try:
            data.records = store.read(offset, max(0, max_bytes))
        except KafkaError as error:
            data.error_code = error.code
        return FetchResponse(
            responses=[FetchableTopicResponse(topic.topic, topic.topic_id, [data])]
        )

    def _describe_cluster(self, _: Message) -> DescribeClusterResponse:
        controller = self._controller
        return DescribeClusterResponse(
            cluster_id=controller.store.cluster_id, controller_id=controller.config.node_id
        )
