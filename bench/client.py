"""The load client: an idempotent producer for one partition, which can check what it wrote."""

import itertools
import time
from collections import deque

from bench.batches import Batch
from bench.connection import Connection, check
from bench.servers import BenchError, wait_until
from minikafka.wire.errors import Errors
from minikafka.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from minikafka.wire.messages.init_producer_id import InitProducerIdRequest
from minikafka.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
)
from minikafka.wire.records import read_batches

MAX_IN_FLIGHT = 5
FETCH_BYTES = 2**20  # a consumer's default max.partition.fetch.bytes
TIMEOUT_MS = 30_000
NOT_READY_YET = {
    Errors.COORDINATOR_LOAD_IN_PROGRESS,
    Errors.NOT_LEADER_OR_FOLLOWER,
    Errors.UNKNOWN_TOPIC_OR_PARTITION,
}


class PartitionClient:
    """The partition's only writer, so a batch's sequence is also the offset it must get."""

    def __init__(self, leader: Connection, topic: str, partition: int, batches: list[Batch]):
        self.leader = leader
        self.topic = topic
        self.partition = partition
        self.batches = itertools.cycle([batch.copy() for batch in batches])  # signing alters them
        self.producer = (-1, -1)  # id, epoch
        self.sent: list[tuple[int, int]] = []  # base offset and CRC of each batch
        self.in_flight: deque[int] = deque()  # base offsets
        self.end_offset = 0
        self.value_bytes = 0

    def start(self) -> None:
        """Get a producer id and write one batch, so that every replica is at work."""
        wait_until(self.try_to_get_producer_id, "a producer id")
        request = self.send()

        def is_accepted() -> bool:
            response = self.receive()
            if response.error_code in NOT_READY_YET:
                self.leader.send(request)
                return False
            self.check_acknowledgement(response)
            return True

        wait_until(is_accepted, f"the leader of {self.topic}-{self.partition}")

    def try_to_get_producer_id(self) -> bool:
        response = self.leader.call(InitProducerIdRequest(transactional_id=None))
        if response.error_code in NOT_READY_YET:
            return False
        check(response.error_code, "InitProducerId")
        self.producer = (response.producer_id, response.producer_epoch)
        return True

    def stream(self, seconds: float, max_bytes: int) -> int:
        """Keep the window full until a limit is reached. Returns the bytes of values written."""
        deadline = time.perf_counter() + seconds
        bytes_before = self.value_bytes
        while True:
            self.send()
            if time.perf_counter() > deadline or self.value_bytes - bytes_before >= max_bytes:
                break
            if len(self.in_flight) == MAX_IN_FLIGHT:
                self.check_acknowledgement(self.receive())
        self.flush()
        return self.value_bytes - bytes_before

    def send(self) -> ProduceRequest:
        batch = next(self.batches)
        crc = batch.sign(*self.producer, self.end_offset)
        partition = PartitionProduceData(self.partition, batch.data)
        topic = TopicProduceData(self.topic, partition_data=[partition])
        request = ProduceRequest(acks=-1, timeout_ms=TIMEOUT_MS, topic_data=[topic])
        self.leader.send(request)
        self.sent.append((self.end_offset, crc))
        self.in_flight.append(self.end_offset)
        self.end_offset += batch.records
        self.value_bytes += batch.value_bytes
        return request

    def flush(self) -> None:
        while self.in_flight:
            self.check_acknowledgement(self.receive())

    def receive(self) -> PartitionProduceResponse:
        return self.leader.receive(ProduceResponse).responses[0].partition_responses[0]

    def check_acknowledgement(self, response: PartitionProduceResponse) -> None:
        check(response.error_code, "Produce")
        if response.base_offset != (expected := self.in_flight.popleft()):
            raise BenchError(f"the batch for offset {expected} landed at {response.base_offset}")

    def read_back(self) -> int:
        """Fetch the whole log, which must be just what was sent. Returns the bytes of values."""
        offset = 0
        sent = iter(self.sent)
        while offset < self.end_offset:
            batches = list(read_batches(self.fetch(offset)))
            if not batches:
                raise BenchError(f"the log has no batch at offset {offset}")
            for batch in batches:
                if (batch.base_offset, batch.crc) != next(sent, None) or not batch.is_valid():
                    raise BenchError(f"the batch at offset {offset} is not the one that was sent")
                offset = batch.last_offset + 1
        return self.value_bytes

    def fetch(self, offset: int) -> memoryview:
        wanted = FetchPartition(
            self.partition, fetch_offset=offset, partition_max_bytes=FETCH_BYTES
        )
        response = self.leader.call(
            FetchRequest(topics=[FetchTopic(self.topic, partitions=[wanted])])
        )
        check(response.error_code, "Fetch")
        partition = response.responses[0].partitions[0]
        check(partition.error_code, "Fetch")
        if partition.high_watermark != self.end_offset:
            raise BenchError(
                f"{self.end_offset} records were sent, and the log has {partition.high_watermark}"
            )
        assert isinstance(partition.records, memoryview)
        return partition.records
