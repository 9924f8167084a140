"""Creating and deleting ACLs. They are metadata records, which every node replays.

Mirrors Kafka's AclControlManager.
"""

from minikafka.controller.controller import Controller
from minikafka.controller.store import new_id
from minikafka.security.acls.acl import CLUSTER_NAME, Acl, ResourceType, select
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.create_acls import (
    AclCreation,
    AclCreationResult,
    CreateAclsRequest,
    CreateAclsResponse,
)
from minikafka.wire.messages.delete_acls import (
    DeleteAclsFilterResult,
    DeleteAclsMatchingAcl,
    DeleteAclsRequest,
    DeleteAclsResponse,
)
from minikafka.wire.messages.metadata_records import (
    AccessControlEntryRecord,
    RemoveAccessControlEntryRecord,
)

MAX_ENTRIES_PER_REQUEST = 10_000


def create_acls(controller: Controller, request: CreateAclsRequest) -> CreateAclsResponse:
    existing = set(_stored(controller, len(request.creations)).values())
    response = CreateAclsResponse()
    new: dict[Acl, AccessControlEntryRecord] = {}
    for creation in request.creations:
        try:
            record = _record(new_id(controller.host)[0], creation)
            if (acl := Acl.from_record(record)) not in existing:
                new[acl] = record
            response.results.append(AclCreationResult(Errors.NONE, None))
        except KafkaError as error:
            response.results.append(AclCreationResult(error.code, error.message))
    controller.commit(list(new.values()))
    for acl in new:
        controller.host.logger.info(f"Created ACL: {acl}")
    return response


def delete_acls(controller: Controller, request: DeleteAclsRequest) -> DeleteAclsResponse:
    stored = _stored(controller, len(request.filters))
    response = DeleteAclsResponse()
    doomed: dict[bytes, Acl] = {}
    for acl_filter in request.filters:
        response.filter_results.append(result := DeleteAclsFilterResult(Errors.NONE, None))
        try:
            doomed |= (matches := select(stored, acl_filter))
        except KafkaError as error:
            result.error_code, result.error_message = error.code, error.message
        else:
            result.matching_acls = [DeleteAclsMatchingAcl(0, None, *m) for m in matches.values()]
    controller.commit([RemoveAccessControlEntryRecord(acl_id) for acl_id in doomed])
    for acl in doomed.values():
        controller.host.logger.info(f"Deleted ACL: {acl}")
    return response


def _stored(controller: Controller, entries: int) -> dict[bytes, Acl]:
    if controller.apis.authorizer is None:
        raise KafkaError(Errors.SECURITY_DISABLED, "This cluster has no authorizer.")
    if entries > MAX_ENTRIES_PER_REQUEST:
        message = f"One request may have at most {MAX_ENTRIES_PER_REQUEST} entries."
        raise KafkaError(Errors.POLICY_VIOLATION, message)
    return controller.apis.authorizer.acls()


def _record(acl_id: bytes, creation: AclCreation) -> AccessControlEntryRecord:
    if not creation.resource_name:
        raise KafkaError(Errors.INVALID_REQUEST, "The resource needs a name, or * for all.")
    if creation.resource_type == ResourceType.CLUSTER and creation.resource_name != CLUSTER_NAME:
        raise KafkaError(Errors.INVALID_REQUEST, f"The cluster's name is always {CLUSTER_NAME}.")
    if ":" not in creation.principal:
        raise KafkaError(Errors.INVALID_REQUEST, "A principal is TYPE:NAME, such as User:alice.")
    return AccessControlEntryRecord(
        acl_id,
        creation.resource_type,
        creation.resource_name,
        creation.resource_pattern_type,
        creation.principal,
        creation.host,
        creation.operation,
        creation.permission_type,
    )
