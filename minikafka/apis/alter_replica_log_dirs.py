"""AlterReplicaLogDirs: start moving replicas between this broker's `log.dirs`.

The answer comes at once. DescribeLogDirs shows each copy, as a "future" replica, until it is done.
"""

from posixpath import normpath

from minikafka.broker import Broker
from minikafka.network.request_channel import Request
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDirPartitionResult,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
    AlterReplicaLogDirTopicResult,
)


async def handle(
    broker: Broker, request: Request[AlterReplicaLogDirsRequest]
) -> AlterReplicaLogDirsResponse:
    results: dict[str, list[AlterReplicaLogDirPartitionResult]] = {}
    for directory in request.body.dirs:
        for topic in directory.topics:
            results.setdefault(topic.name, []).extend(
                AlterReplicaLogDirPartitionResult(i, _move(broker, topic.name, i, directory.path))
                for i in topic.partitions
            )
    return AlterReplicaLogDirsResponse(
        results=[AlterReplicaLogDirTopicResult(*each) for each in results.items()]
    )


def _move(broker: Broker, topic: str, index: int, path: str) -> Errors:
    directories = {normpath(each.path): each for each in broker.log_manager.directories}
    if (destination := directories.get(normpath(path))) is None:
        return Errors.LOG_DIR_NOT_FOUND
    if destination.offline:
        return Errors.KAFKA_STORAGE_ERROR
    try:
        broker.log_mover.move(broker.replica_manager.get_partition(topic, index), destination)
    except KafkaError as error:
        elsewhere = error.code == Errors.NOT_LEADER_OR_FOLLOWER
        return Errors.REPLICA_NOT_AVAILABLE if elsewhere else error.code
    except OSError as error:
        broker.host.report_io_error(f"move {topic}-{index}", error.filename or "", error)
        return Errors.KAFKA_STORAGE_ERROR
    return Errors.NONE
