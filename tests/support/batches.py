"""Record batches (magic 2), built and parsed without minikafka's code.

Every header field can be set, and nothing is checked, so bad batches are as easy as good ones.
"""

import gzip
import io
import struct
import time
from types import SimpleNamespace
from typing import NamedTuple

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]  # In the order of their ids.
CODEC_MASK, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20
XERIAL_HEADER = b"\x82SNAPPY\x00" + struct.pack(">ii", 1, 1)
HEADER = struct.Struct(">qiibIhiqqqhii")
HEADER_FIELDS = [
    "base_offset",
    "length",
    "leader_epoch",
    "magic",
    "crc",
    "attributes",
    "last_offset_delta",
    "base_timestamp",
    "max_timestamp",
    "producer_id",
    "producer_epoch",
    "base_sequence",
    "count",
]
LENGTH_END, CRC_END = 12, 21  # The length and the CRC each cover what follows them.


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()  # Pairs of str and bytes or None.
    timestamp: int | None = None  # Now, if not given.
    offset: int | None = None  # When building, the offset delta: by default its position.


def now_ms():
    return time.time_ns() // 1_000_000


def batch(*records, codec="none", flags=0, plain=None, payload=None, **overrides):
    """A batch of `Record`s or bare values.

    `codec` may also be "snappy-raw", without xerial's framing. `flags` join the attributes.
    `plain` replaces the encoded records before compression, and `payload` after it.
    `overrides` replace any of `HEADER_FIELDS`; the length and CRC are right unless replaced.
    """
    assert overrides.keys() <= set(HEADER_FIELDS)
    now = now_ms()
    records = [record if isinstance(record, Record) else Record(record) for record in records]
    timestamps = [now if record.timestamp is None else record.timestamp for record in records]
    if plain is None:
        plain = b"".join(
            encode_record(record, index, timestamps[index] - timestamps[0])
            for index, record in enumerate(records)
        )
    if payload is None:
        payload = compress(codec, plain)
    header = {
        "base_offset": 0,
        "length": HEADER.size - LENGTH_END + len(payload),
        "leader_epoch": -1,
        "magic": 2,
        "crc": 0,
        "attributes": CODECS.index(codec.removesuffix("-raw")) | flags,
        "last_offset_delta": len(records) - 1,
        "base_timestamp": timestamps[0] if records else now,
        "max_timestamp": max(timestamps, default=now),
        "producer_id": -1,
        "producer_epoch": -1,
        "base_sequence": -1,
        "count": len(records),
    } | overrides
    if "crc" not in overrides:
        header["crc"] = crc32c(HEADER.pack(*header.values())[CRC_END:] + payload)
    return HEADER.pack(*header.values()) + payload


def encode_record(record, index=0, timestamp_delta=0):
    offset_delta = index if record.offset is None else record.offset
    body = b"\x00" + varint(timestamp_delta) + varint(offset_delta)
    body += sized(record.key) + sized(record.value) + varint(len(record.headers))
    return sized(body + b"".join(sized(k.encode()) + sized(v) for k, v in record.headers))


def sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def varint(number):
    zigzag, encoded = (number << 1) ^ (number >> 63), bytearray()
    while zigzag > 0x7F:
        encoded.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    return bytes([*encoded, zigzag])


def parse_batches(data):
    """The whole batches in fetched bytes; a fetch may end with part of one.

    Each has `HEADER_FIELDS`, `codec`, `records`, `payload` and its own bytes as `raw`.
    """
    batches = []
    while len(data) >= HEADER.size:
        parsed = SimpleNamespace(**dict(zip(HEADER_FIELDS, HEADER.unpack_from(data), strict=True)))
        size = LENGTH_END + parsed.length
        if size > len(data):
            break
        parsed.raw, data = data[:size], data[size:]
        assert (parsed.magic, parsed.crc) == (2, crc32c(parsed.raw[CRC_END:]))
        parsed.codec = CODECS[parsed.attributes & CODEC_MASK]
        parsed.payload = parsed.raw[HEADER.size :]
        stream = io.BytesIO(decompress(parsed.codec, parsed.payload) if parsed.count else b"")
        parsed.records = [read_record(stream, parsed) for _ in range(parsed.count)]
        assert stream.read() == b""
        batches.append(parsed)
    return batches


def read_record(stream, header):
    body = io.BytesIO(read_sized(stream)[1:])
    timestamp = header.base_timestamp + read_varint(body)
    offset = header.base_offset + read_varint(body)
    key, value = read_sized(body), read_sized(body)
    headers = tuple((read_sized(body).decode(), read_sized(body)) for _ in range(read_varint(body)))
    assert body.read() == b""
    if header.attributes & LOG_APPEND_TIME:
        timestamp = header.max_timestamp
    return Record(value, key, headers, timestamp, offset)


def read_sized(stream):
    size = read_varint(stream)
    return None if size < 0 else stream.read(size)


def read_varint(stream):
    zigzag = shift = 0
    while True:
        (byte,) = stream.read(1)
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (zigzag >> 1) ^ -(zigzag & 1)
        shift += 7


def compress(codec, data):
    match codec:
        case "gzip":
            return gzip.compress(data, mtime=0)
        case "snappy":
            blocks = [snappy.compress(data[i : i + 32768]) for i in range(0, len(data), 32768)]
            return XERIAL_HEADER + b"".join(struct.pack(">i", len(b)) + b for b in blocks)
        case "snappy-raw":
            return snappy.compress(data)
        case "lz4":
            return lz4.frame.compress(data, block_linked=False, store_size=False)
        case "zstd":
            return zstandard.compress(data)
    return data


def decompress(codec, data):
    match codec:
        case "gzip":
            return gzip.decompress(data)
        case "snappy" if data.startswith(XERIAL_HEADER):
            stream, plain = io.BytesIO(data.removeprefix(XERIAL_HEADER)), b""
            while size := stream.read(4):
                plain += snappy.decompress(stream.read(int.from_bytes(size)))
            return plain
        case "snappy":
            return snappy.decompress(data)
        case "lz4":
            return lz4.frame.decompress(data)
        case "zstd":
            return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
    return data
