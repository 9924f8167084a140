"""A producer for one partition, which does as little for each request as the protocol allows.

A request is framed once. Sending it again changes only the batch's sequence and CRC, and of the
answer only the error code and the offset are read, from where they must be.
"""

import itertools
import socket
from collections import deque
from struct import Struct
from typing import NamedTuple

import google_crc32c

from minikafka.lab.bench.batches import Batch, Shape, build_batches
from minikafka.lab.bench.connection import TIMEOUT_MS, BenchError, Connection, check, wait_until
from minikafka.wire.errors import Errors
from minikafka.wire.headers import frame_response
from minikafka.wire.messages.api_versions import ApiVersionsRequest
from minikafka.wire.messages.init_producer_id import InitProducerIdRequest
from minikafka.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
    TopicProduceResponse,
)
from minikafka.wire.records import HEADER_SIZE, MAX_INT32

ALL = -1
MAX_IN_FLIGHT = 5
CRC, CRC_POSITION, CRC_START = Struct(">I"), 17, 21
PRODUCER, PRODUCER_POSITION = Struct(">qhi"), 43  # id, epoch, base sequence
NOT_READY_YET = {
    Errors.COORDINATOR_LOAD_IN_PROGRESS,
    Errors.NOT_LEADER_OR_FOLLOWER,
    Errors.UNKNOWN_TOPIC_OR_PARTITION,
}


class Frame(NamedTuple):
    """A whole request. Only `header`, the batch's, is ever written to."""

    chunks: list[bytes | memoryview]
    size: int
    header: memoryview
    payload: memoryview
    records: int
    value_bytes: int


class Producer:
    """The partition's only writer, so it knows which offset each batch must get."""

    def __init__(
        self, leader: Connection, topic: str, partition: int, shape: Shape, acks: int = ALL
    ) -> None:
        self.leader = leader
        self.fileno = leader.socket.fileno  # For select().
        self.topic = topic
        self.partition = partition
        self.acks = acks
        self.batches = build_batches(shape)
        self.full_frames = itertools.cycle([self.frame(each.whole) for each in self.batches])
        self.sent: list[tuple[int, int]] = []  # The base offset and CRC of each batch.
        self.in_flight: deque[int] = deque()  # Base offsets.
        self.unsent: list[bytes | memoryview] = []  # What a full socket did not take.
        self.end_offset = 0
        self.value_bytes = 0
        self._id = self._epoch = -1
        self._unsent_bytes = 0
        self._answer = self._answer_layout()
        self._received = memoryview(bytearray(2**16))
        self._received_bytes = 0

    def start(self) -> None:
        """Write one batch with acks=all, so that every replica is at work."""
        if self.acks == ALL:  # Idempotence needs it.
            wait_until(self._try_to_get_id, "a producer id")
        frame = self.frame(self.batches[0].whole, ALL)
        self._sign(frame)

        def is_accepted() -> bool:
            self.leader.socket.sendall(b"".join(frame.chunks))
            answer = self.leader.receive(ProduceResponse).responses[0].partition_responses[0]
            if answer.error_code in NOT_READY_YET:
                return False
            check(answer.error_code, "Produce", answer.error_message)
            self._acknowledge(answer.base_offset)
            return True

        wait_until(is_accepted, f"the leader of {self.topic}-{self.partition}")

    def frame(self, batch: Batch, acks: int | None = None) -> Frame:
        partition = PartitionProduceData(self.partition, batch.data)
        topic = TopicProduceData(self.topic, partition_data=[partition])
        request = ProduceRequest(None, self.acks if acks is None else acks, TIMEOUT_MS, [topic])
        before, _, *after = self.leader.frame(request)
        head = memoryview(bytearray(before) + batch.data[:HEADER_SIZE])
        payload = batch.data[HEADER_SIZE:]  # All producers share it.
        chunks: list[bytes | memoryview] = [head, payload, *after]
        size = sum(map(len, chunks))
        return Frame(chunks, size, head[-HEADER_SIZE:], payload, batch.records, batch.value_bytes)

    def can_send(self) -> bool:
        return not self.unsent and len(self.in_flight) < MAX_IN_FLIGHT

    def send(self, frame: Frame) -> None:
        """Never waits: one broker's full socket must not hold up the writes to the others."""
        self._sign(frame)
        self.unsent, self._unsent_bytes = frame.chunks, frame.size
        self.write()

    def write(self) -> None:
        try:
            written = self.leader.socket.sendmsg(self.unsent, (), socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        self._unsent_bytes -= written
        rest: list[bytes | memoryview] = []
        if self._unsent_bytes:
            for chunk in self.unsent:
                if written < len(chunk):
                    rest.append(chunk[max(written, 0) :])
                written -= len(chunk)
        elif not self.acks:
            self.in_flight.popleft()
        self.unsent = rest

    def receive(self) -> None:
        """Wait for some bytes, and check the acknowledgements that they complete."""
        received, answer = self._received, self._answer
        end = self._received_bytes + self.leader.read_into(received[self._received_bytes :])
        at = 0
        while end - at >= answer.size:
            size, error_code, base_offset = answer.unpack_from(received, at)
            check(error_code, "Produce")
            if end - at < 4 + size:
                break
            self._acknowledge(base_offset)
            at += 4 + size
        self._received_bytes = end - at
        if at < end:
            received[: end - at] = received[at:end]

    def settle(self) -> None:
        """With acks=0, only the answer to a later request shows that the writes were handled."""
        if not self.acks:
            self.leader.call(ApiVersionsRequest("minikafka-bench", "1"))

    @property
    def acknowledged_offset(self) -> int:
        return self.in_flight[0] if self.in_flight else self.end_offset

    def _sign(self, frame: Frame) -> None:
        """Make this the next batch."""
        _, _, header, payload, records, value_bytes = frame
        offset = self.end_offset
        sequence = offset & MAX_INT32 if self._id >= 0 else -1
        PRODUCER.pack_into(header, PRODUCER_POSITION, self._id, self._epoch, sequence)
        crc = google_crc32c.extend(google_crc32c.value(header[CRC_START:]), payload)
        CRC.pack_into(header, CRC_POSITION, crc)
        self.sent.append((offset, crc))
        self.in_flight.append(offset)
        self.end_offset += records
        self.value_bytes += value_bytes

    def _acknowledge(self, base_offset: int) -> None:
        if base_offset != (expected := self.in_flight.popleft()):
            raise BenchError(f"the batch for offset {expected} landed at {base_offset}")

    def _try_to_get_id(self) -> bool:
        response = self.leader.call(InitProducerIdRequest(transactional_id=None))
        if response.error_code in NOT_READY_YET:
            return False
        check(response.error_code, "InitProducerId")
        self._id, self._epoch = response.producer_id, response.producer_epoch
        return True

    def _answer_layout(self) -> Struct:
        """An answer's size, error code and base offset. What lies between them never varies."""
        mark = b"\xfe" * 8
        partition = PartitionProduceResponse(base_offset=int.from_bytes(mark, signed=True))
        topic = TopicProduceResponse(self.topic, partition_responses=[partition])
        (model,) = frame_response(ProduceResponse([topic]), self.leader.version(ProduceResponse), 0)
        assert isinstance(model, bytearray)
        return Struct(f">i{model.index(mark) - 6}xhq")
