"""Record batches built once and sent many times, so that the client spends little on each."""

import random
import struct
import time
from functools import cache
from typing import NamedTuple

from crc32c import crc32c

from minikafka.wire.records import HEADER_SIZE, Record, build_batch, encode_record

VARIANTS = 8
CRC, CRC_POSITION, CRC_START = struct.Struct(">I"), 17, 21
PRODUCER, PRODUCER_POSITION = struct.Struct(">qhi"), 43  # id, epoch, base sequence


class Batch(NamedTuple):
    data: memoryview
    records: int
    value_bytes: int

    def copy(self) -> "Batch":
        return self._replace(data=memoryview(bytearray(self.data)))

    def sign(self, producer_id: int, producer_epoch: int, sequence: int) -> int:
        """Make this the producer's next batch, in place, and return its new CRC."""
        PRODUCER.pack_into(self.data, PRODUCER_POSITION, producer_id, producer_epoch, sequence)
        crc = crc32c(self.data[CRC_START:])
        CRC.pack_into(self.data, CRC_POSITION, crc)
        return crc


@cache
def build_batches(record_bytes: int, batch_bytes: int) -> list[Batch]:
    generator = random.Random(0)
    return [fill_batch(record_bytes, batch_bytes, generator) for _ in range(VARIANTS)]


def fill_batch(record_bytes: int, batch_bytes: int, generator: random.Random) -> Batch:
    """As many records as fit, and at least one. Sizes vary, as those of real records do."""
    now_ms = int(time.time() * 1000)
    records: list[Record] = []
    size, value_bytes = HEADER_SIZE, 0
    while True:
        value = generator.randbytes(generator.randint(record_bytes // 2, record_bytes * 3 // 2))
        record = Record(None, value, now_ms)
        size += len(encode_record(record, timestamp_delta=0, offset_delta=len(records)))
        if records and size > batch_bytes:
            return Batch(build_batch(records).data, len(records), value_bytes)
        records.append(record)
        value_bytes += len(value)
