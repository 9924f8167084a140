"""ApiVersions: the first request of most clients, which then use the newest versions we share."""

import re

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.api_keys import ApiKeys
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.api_versions import ApiVersion, ApiVersionsRequest, ApiVersionsResponse

SOFTWARE_NAME = re.compile(r"[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?")


async def handle(broker: Broker, request: Request[ApiVersionsRequest]) -> ApiVersionsResponse:
    served = [
        # librdkafka before 2.11 compresses only if it sees Produce v0, so Kafka lists it too.
        ApiVersion(key, 0 if key == ApiKeys.PRODUCE else versions[0], versions[-1])
        for key, versions in broker.apis.versions.items()
        if versions
    ]
    if request.version != request.header.api_version:  # Too new: say which versions to try.
        own = [each for each in served if each.api_key == ApiKeys.API_VERSIONS]
        return ApiVersionsResponse(Errors.UNSUPPORTED_VERSION, own)
    software = request.body.client_software_name, request.body.client_software_version
    if request.version >= 3 and not all(map(SOFTWARE_NAME.fullmatch, software)):
        raise KafkaError(Errors.INVALID_REQUEST)
    return ApiVersionsResponse(Errors.NONE, served)
