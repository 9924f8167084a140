"""A stretch of a log: `<base offset>.log`, holding batches back to back, and its indexes.

The `.log` file is the truth. Everything else here is derived from it, and is rebuilt from it
whenever it is in doubt.

Mirrors Kafka's LogSegment.
"""

from collections.abc import Iterator

from minikafka.config import LogConfig
from minikafka.host import File, Host
from minikafka.log.index import OFFSET_ENTRY, TIME_ENTRY, Index, TransactionIndex
from minikafka.wire.records import (
    HEADER_SIZE,
    MAGIC,
    MAX_INT32,
    NO_TIMESTAMP,
    Record,
    RecordBatch,
)

RECENT_BATCHES = 64
READ_AHEAD_BYTES = 4096 + HEADER_SIZE  # The usual distance between two index entries.


class LogSegment:
    def __init__(self, host: Host, directory: str, base_offset: int, suffix: str = "") -> None:
        """Create the files, or open them for `load` or `recover`."""
        stem = f"{directory}/{base_offset:020d}"
        self.base_offset = self.next_offset = base_offset
        self.file = host.disk.open(f"{stem}.log{suffix}")
        self.offset_index = Index(host.disk.open(f"{stem}.index{suffix}"), OFFSET_ENTRY)
        self.time_index = Index(host.disk.open(f"{stem}.timeindex{suffix}"), TIME_ENTRY)
        self.transaction_index = TransactionIndex(host.disk, f"{stem}.txnindex{suffix}")
        self.max_timestamp = self.first_timestamp = NO_TIMESTAMP
        self.first_write_ms = self.last_write_ms = self.file.modified_ms
        self._host = host
        self._jitter = host.random.random()
        self._offset_of_max_timestamp = base_offset
        self._indexed_timestamp = NO_TIMESTAMP
        self._indexed_position = 0
        # Most readers ask for a batch that was just written: base offset -> (position, size).
        self._recent: dict[int, tuple[int, int]] = {}

    @property
    def size(self) -> int:
        return self.file.size

    def append(self, data: memoryview, batches: list[RecordBatch], index_interval: int) -> None:
        position = self.file.size
        self.file.append(data)
        self.last_write_ms = self._host.clock.now_ms()
        if position == 0:
            self.first_write_ms = self.last_write_ms
        recent = self._recent
        for batch in batches:
            self._note(batch, position, index_interval)
            recent[batch.base_offset] = position, batch.size
            position += batch.size
        while len(recent) > RECENT_BATCHES:
            del recent[next(iter(recent))]

    def _note(self, batch: RecordBatch, position: int, index_interval: int) -> None:
        last_offset = batch.base_offset + batch.last_offset_delta
        self.next_offset = last_offset + 1
        if position == 0:
            self.first_timestamp = batch.max_timestamp
        if batch.max_timestamp > self.max_timestamp:
            self.max_timestamp, self._offset_of_max_timestamp = batch.max_timestamp, last_offset
        if position - self._indexed_position > index_interval:
            self._indexed_position = position
            self.offset_index.append(last_offset - self.base_offset, position)
            self._index_max_timestamp()

    def _index_max_timestamp(self) -> None:
        if self.max_timestamp > self._indexed_timestamp:
            self._indexed_timestamp = self.max_timestamp
            relative_offset = self._offset_of_max_timestamp - self.base_offset
            self.time_index.append(self.max_timestamp, relative_offset)

    def locate(self, offset: int) -> tuple[int, int] | None:
        """The position and size of the first batch that ends at or after `offset`."""
        if offset >= self.next_offset:
            return None
        if found := self._recent.get(offset):
            return found
        position = self.offset_index.floor(offset - self.base_offset)
        for batch in self.batches(position, headers_only=True):
            if batch.last_offset >= offset:
                return position, batch.size
            position += batch.size
        return None

    def position_of(self, offset: int) -> int:
        if offset <= self.base_offset:
            return 0
        found = self.locate(offset)
        return found[0] if found else self.file.size

    def offset_after(self, position: int) -> int:
        """An offset above every record that lies before `position`."""
        count = self.offset_index.count_up_to(position, column=1)
        if count == len(self.offset_index):
            return self.next_offset
        return self.base_offset + self.offset_index[count][0]

    def batches(self, position: int = 0, *, headers_only: bool = False) -> Iterator[RecordBatch]:
        """Batches from `position`, up to the end or the first header that makes no sense.

        With `headers_only`, control batches still come whole: their one record is the point.
        """
        ahead = memoryview(b"")
        while position + HEADER_SIZE <= self.file.size:
            if len(ahead) < HEADER_SIZE:
                ahead = memoryview(self.file.read(position, READ_AHEAD_BYTES))
                if len(ahead) < HEADER_SIZE:
                    return
            batch = RecordBatch(ahead)
            if batch.magic != MAGIC or not HEADER_SIZE <= batch.size <= self.file.size - position:
                return
            if batch.size > len(ahead) and (batch.is_control or not headers_only):
                batch.data = memoryview(self.file.read(position, batch.size))
            yield batch
            position += batch.size
            ahead = ahead[batch.size :]

    def find_timestamp(self, timestamp: int, min_offset: int) -> Record | None:
        if self.max_timestamp < timestamp:
            return None
        offset = max(self.base_offset + self.time_index.floor(timestamp), min_offset)
        for batch in self.batches(self.position_of(offset)):
            if batch.max_timestamp >= timestamp:
                for record in batch.records():
                    if record.timestamp >= timestamp and record.offset >= min_offset:
                        return record
        return None

    def span_ms(self, timestamp: int) -> int:
        """How much time the segment would cover with a batch of this timestamp added."""
        clock = self._host.clock
        if self.first_timestamp < 0:
            return clock.age_ms(self.first_write_ms)
        return timestamp - self.first_timestamp + clock.jumped_since_ms(self.first_write_ms)

    def max_span_ms(self, config: LogConfig) -> float:
        return config.segment_ms - self._jitter * min(config.segment_jitter_ms, config.segment_ms)

    def load(self) -> bool:
        """Trust the indexes and read only the batches after their last entry.

        False means that the files disagree, and the segment needs `recover`.
        """
        if not (self.offset_index.is_whole() and self.time_index.is_whole()):
            return False
        indexed_offset, position = self.offset_index.last() or (None, 0)
        self._forget_tail()
        if position < 0 or self._offset_of_max_timestamp < self.base_offset:
            return False
        self._indexed_position = position
        for batch in self.batches(position, headers_only=True):
            if (
                indexed_offset is not None
                and batch.last_offset != self.base_offset + indexed_offset
            ):
                return False
            if batch.base_offset < self.next_offset:
                return False
            self._note(batch, position, MAX_INT32)
            indexed_offset = None
            position += batch.size
        for first in self.batches(headers_only=True):
            self.first_timestamp = first.max_timestamp
            break
        return position == self.file.size and indexed_offset is None

    def has_whole_time_index(self) -> bool:
        """A sealed segment's last time entry is its largest timestamp."""
        return (
            self._indexed_timestamp == self.max_timestamp
            and self._offset_of_max_timestamp < max(self.next_offset, self.base_offset + 1)
        )

    def recover(self, index_interval: int) -> Iterator[RecordBatch]:
        """Check every batch, yield the good ones, and cut the file at the first bad one."""
        self._keep_index_below(self.base_offset, 0, 0)
        self._forget_tail()
        position = self._indexed_position = 0
        for batch in self.batches():
            in_range = self.next_offset <= batch.base_offset <= batch.last_offset
            if not (in_range and batch.last_offset - self.base_offset <= MAX_INT32):
                break
            if not batch.is_valid():
                break
            self._note(batch, position, index_interval)
            position += batch.size
            yield batch
        self.file.truncate(position)

    def truncate_to(self, offset: int) -> None:
        self.file.truncate(self.position_of(offset))
        below = offset - self.base_offset - 1
        self._keep_index_below(
            offset, self.offset_index.count_up_to(below), self.time_index.count_up_to(below, 1)
        )
        self.load()

    def _keep_index_below(self, offset: int, offset_entries: int, time_entries: int) -> None:
        self.offset_index.keep_first(offset_entries)
        self.time_index.keep_first(time_entries)
        self.transaction_index.truncate_to(offset)

    def _forget_tail(self) -> None:
        """Go back to what the time index says, ready to `_note` the batches after it."""
        timestamp, relative_offset = self.time_index.last() or (NO_TIMESTAMP, 0)
        self.max_timestamp = self._indexed_timestamp = timestamp
        self._offset_of_max_timestamp = self.base_offset + relative_offset
        self.next_offset = self.base_offset
        self._recent.clear()

    def save_indexes(self) -> None:
        self.offset_index.save()
        self.time_index.save()

    def seal(self) -> None:
        """No more appends are coming, for now."""
        self._index_max_timestamp()
        self.save_indexes()

    async def sync(self, *, sealed: bool) -> None:
        """Recovery rebuilds the last segment's indexes, so only a sealed one's are synced."""
        for file in self.files() if sealed else [self.file]:
            if file.synced_size < file.size:
                await file.sync()

    def files(self) -> list[File]:
        indexes = self.offset_index.file, self.time_index.file, self.transaction_index.file
        return [self.file, *filter(None, indexes)]

    def close(self) -> None:
        for file in self.files():
            file.close()

    def delete(self) -> None:
        for file in self.files():
            file.delete()
