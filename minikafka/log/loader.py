"""Opening a log, after a clean stop or a crash.

Kafka does not fsync each write, so a crash can leave half a batch, or a power cut can leave
garbage, anywhere past the recovery point. Those segments are read whole, and the log is cut at the
first batch that fails its CRC. It is never cut back to the high watermark: the checkpoint of that
is stale, and a follower learns from its leader what else must go.

Mirrors Kafka's LogLoader.
"""

import re

from minikafka.config import LogConfig
from minikafka.host import Host
from minikafka.log.log import Log
from minikafka.log.segment import LogSegment
from minikafka.wire.codec import uuid_from_str, uuid_to_str
from minikafka.wire.topics import TopicPartition


def create_log(
    host: Host, directory: str, topic_partition: TopicPartition, topic_id: bytes, config: LogConfig
) -> Log:
    host.disk.make_directory(directory, exist_ok=False)
    try:
        write_topic_id(host, directory, topic_id)
        segment = LogSegment(host, directory, 0)
    except OSError:
        host.disk.remove(directory)
        raise
    return Log(host, directory, topic_partition, topic_id, config, [segment])


def load_log(
    host: Host,
    directory: str,
    topic_partition: TopicPartition,
    topic_id: bytes,
    config: LogConfig,
    recovery_point: int | None,
) -> Log:
    """After a clean shutdown there is no `recovery_point`, and only segments' ends are read."""
    names = host.disk.list_directory(directory)
    segments = [LogSegment(host, directory, base) for base in _offsets(names, "log") or [0]]
    log = Log(host, directory, topic_partition, topic_id, config, segments)
    log.snapshots.offsets.update(_offsets(names, "snapshot"))
    has_epochs = log.epochs.load()
    with_aborts = set(_offsets(names, "txnindex"))
    first_recovered: LogSegment | None = None

    for number, segment in enumerate(segments):
        later = segments[number + 1 :]
        unflushed = recovery_point is not None and (
            not later or later[0].base_offset > recovery_point
        )
        aborts_whole = segment.base_offset not in with_aborts or segment.transaction_index.load()
        if not unflushed and aborts_whole and segment.load() and segment.has_whole_time_index():
            continue
        first_recovered = first_recovered or segment
        if unflushed:  # The file may name epochs whose records are lost, or miss some that are not.
            log.epochs.truncate_from_end(segment.base_offset)
        if not _recover(log, segment, assign_epochs=unflushed) and unflushed:
            for lost in later:
                host.logger.warning(f"Dropped {lost.file.path}, which follows the damage")
                lost.delete()
            del segments[number + 1 :]
            break

    log.log_end_offset = segments[-1].next_offset
    if not has_epochs:
        log.epochs.truncate_from_end(0)
        for batch in log.batches(0, headers_only=True):
            log.epochs.assign(batch.leader_epoch, batch.base_offset)
    log.epochs.truncate_from_end(log.log_end_offset)
    log.epochs.truncate_from_start(log.log_start_offset)
    trusted = first_recovered.base_offset if first_recovered else log.log_end_offset
    log.recovery_point = trusted
    log.rebuild_producer_state(trusted)
    return log


def _recover(log: Log, segment: LogSegment, *, assign_epochs: bool) -> bool:
    """Rebuild a segment's indexes, and say whether all of it was good."""
    size = segment.size
    for batch in segment.recover(log.config.index_interval_bytes):
        if assign_epochs:
            log.epochs.assign(batch.leader_epoch, batch.base_offset)
    if segment is not log.segments[-1]:
        segment.seal()
    if segment.size < size:
        log.host.logger.warning(
            f"Dropped the last {size - segment.size} bytes of {segment.file.path}: "
            f"the batch at offset {segment.next_offset} is torn or corrupt"
        )
    return segment.size == size


def _offsets(names: list[str], extension: str) -> list[int]:
    return [int(name[:20]) for name in names if re.fullmatch(rf"\d{{20}}\.{extension}", name)]


def write_topic_id(host: Host, directory: str, topic_id: bytes) -> None:
    """The id tells this topic from an earlier, deleted one of the same name."""
    text = f"version: 0\ntopic_id: {uuid_to_str(topic_id)}"
    host.disk.write_file(f"{directory}/partition.metadata", text.encode())


def read_topic_id(host: Host, directory: str) -> bytes | None:
    data = host.disk.read_file(f"{directory}/partition.metadata") or b""
    match = re.fullmatch(rb"version: 0\ntopic_id: ([\w-]{22})\s*", data)
    return uuid_from_str(match[1].decode()) if match else None
