"""Record batches and their codecs, against a reader and a writer that share no code with them."""

import random
import subprocess
import sys

import pytest

from minikafka.wire.compression import (
    DecompressedTooLargeError,
    DecompressionError,
    decompress,
)
from minikafka.wire.records import Record, RecordBatch, build_batch, build_marker, read_batches
from tests.support import batches as theirs

COMPRESSED = ["gzip", "snappy", "snappy-raw", "lz4", "zstd"]
RECORDS = [
    Record(b"key", b"value", 1_700_000_000_000, [(b"a", b"1"), (b"a", None)], 0),
    Record(None, None, 1_600_000_000_000, [], 1),
    Record(b"", random.Random(1).randbytes(100_000), 1_800_000_000_000, [], 2),  # Several blocks.
]
THEIR_RECORDS = [
    theirs.Record(value, key, tuple((k.decode(), v) for k, v in headers), timestamp, offset)
    for key, value, timestamp, headers, offset in RECORDS
]


def codec_id(name):
    return theirs.CODECS.index(name.removesuffix("-raw"))


@pytest.mark.parametrize("codec", ["none", *COMPRESSED])
def test_we_read_what_they_write(codec):
    (batch,) = read_batches(theirs.batch(*THEIR_RECORDS, codec=codec))
    assert batch.is_valid()
    assert list(batch.records()) == RECORDS


@pytest.mark.parametrize("codec", theirs.CODECS)
def test_they_read_what_we_write(codec):
    batch = build_batch(RECORDS, attributes=codec_id(codec), producer_id=7, base_sequence=9)
    (parsed,) = theirs.parse_batches(bytes(batch.data))
    assert parsed.records == THEIR_RECORDS
    assert (parsed.codec, parsed.producer_id, parsed.base_sequence) == (codec, 7, 9)
    assert (parsed.max_timestamp, parsed.last_offset_delta) == (1_800_000_000_000, 2)


def test_stamping_and_rewriting_keep_the_crc_right():
    batch = build_batch(RECORDS)
    batch.stamp(2**40, 5)
    (stamped,) = theirs.parse_batches(bytes(batch.data))
    assert (stamped.base_offset, stamped.leader_epoch) == (2**40, 5)
    batch.attributes |= theirs.LOG_APPEND_TIME
    batch.max_timestamp = 42
    rewritten = batch.rewrite()
    (parsed,) = theirs.parse_batches(bytes(rewritten.data))
    assert [r.timestamp for r in (*parsed.records, *rewritten.records())] == [42] * 6


def test_a_flipped_bit_that_the_crc_covers_is_noticed():
    data = theirs.batch(b"value")
    for position in range(16, len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1
        assert not RecordBatch(memoryview(damaged)).is_valid(), position


def test_a_partial_last_batch_is_left_out():
    data = theirs.batch(b"value")
    for size in range(len(data)):
        assert [bytes(batch.data) for batch in read_batches(data + data[:size])] == [data]


@pytest.mark.parametrize("committed", [False, True])
def test_a_marker_has_kafkas_layout(committed):
    marker = build_marker(7, 1, committed, coordinator_epoch=3, timestamp=1000)
    (parsed,) = theirs.parse_batches(bytes(marker.data))
    assert parsed.attributes == theirs.TRANSACTIONAL | theirs.CONTROL
    assert parsed.records[0][:2] == (b"\0\0\0\0\0\3", bytes([0, 0, 0, committed]))
    assert marker.marker() == (committed, 3)


@pytest.mark.parametrize("codec", COMPRESSED)
def test_decompression_stops_exactly_at_its_limit(codec):
    plain = bytes(100_000)
    data = memoryview(theirs.compress(codec, plain))
    assert decompress(codec_id(codec), data, len(plain)) == plain
    with pytest.raises(DecompressedTooLargeError):
        decompress(codec_id(codec), data, len(plain) - 1)


PEAK_GROWTH_KB = """
import re, sys
from minikafka.wire.compression import DecompressedTooLargeError, decompress
def peak_kb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
data = memoryview(sys.stdin.buffer.read())
before = peak_kb()
try:
    decompress(int(sys.argv[1]), data, 2**20)
except DecompressedTooLargeError:
    print(peak_kb() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("codec", COMPRESSED)
def test_a_decompression_bomb_is_refused_before_it_takes_the_memory(codec):
    bomb = theirs.compress(codec, bytes(64 * 2**20))
    command = [sys.executable, "-c", PEAK_GROWTH_KB, str(codec_id(codec))]
    assert int(subprocess.check_output(command, input=bomb)) < 24 * 1024


@pytest.mark.parametrize("codec", COMPRESSED)
def test_damaged_compressed_bytes_raise_only_our_error(codec):
    rng = random.Random(codec)
    data = theirs.compress(codec, b"a line of text\n" * 100)
    with pytest.raises(DecompressionError):
        decompress(codec_id(codec), memoryview(data[: len(data) // 2]), 10_000)
    refused = 0
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            assert len(decompress(codec_id(codec), memoryview(damaged), 10_000)) <= 10_000
        except DecompressionError:
            refused += 1
    assert refused


def test_an_unknown_codec_is_named():
    with pytest.raises(DecompressionError, match="codec 5"):
        decompress(5, memoryview(b""), 1)
