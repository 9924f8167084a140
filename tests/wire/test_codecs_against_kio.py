"""Every version of every API, compared with kio, an independent codec.

Random values are drawn from kio's own schema classes, so no fact of ours shapes the input.
"""

import dataclasses
import datetime
import io
import random
import typing
import uuid

import pytest
from kio.index import load_request_schema, load_response_schema
from kio.schema.errors import ErrorCode
from kio.serial import entity_reader, entity_writer

from minikafka.wire.api_keys import API_SPECS, ApiKeys, request_type
from minikafka.wire.codec import ZERO_UUID, MalformedMessageError, Structure
from minikafka.wire.errors import Errors
from minikafka.wire.headers import frame_request, frame_response, read_request_header, read_response

EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
MILLISECOND = datetime.timedelta(milliseconds=1)
ERROR_CODES = list(ErrorCode)

each_api = pytest.mark.parametrize("api_key", API_SPECS, ids=lambda key: API_SPECS[key].name)


@each_api
def test_every_version_reads_and_writes_the_same_bytes_as_kio(api_key):
    rng = random.Random(api_key)
    for our_type, their_type, version in all_versions(api_key):
        for _ in range(12):
            theirs = random_entity(rng, their_type)
            their_bytes = kio_bytes(theirs)

            ours = our_type.decode(memoryview(their_bytes), version)

            assert_same_values(ours, theirs)
            assert ours.to_bytes(version) == their_bytes
            assert entity_reader(their_type)(ours.to_bytes(version), 0)[0] == theirs


@each_api
def test_frames_carry_the_same_headers_as_kio(api_key):
    rng = random.Random(api_key)
    for our_type, their_type, version in all_versions(api_key):
        body = kio_bytes(random_entity(rng, their_type))
        ours = our_type.decode(memoryview(body), version)
        if our_type is request_type(api_key):
            header = kio_bytes(
                their_type.__header_schema__(
                    request_api_key=api_key,
                    request_api_version=version,
                    correlation_id=7,
                    client_id="me",
                )
            )
            chunks = frame_request(ours, version, 7, "me")
            read = read_request_header(memoryview(header + body))
            assert (read.api_key, read.api_version, read.size) == (api_key, version, len(header))
            assert (read.correlation_id, read.client_id) == (7, "me")
        else:
            header = kio_bytes(their_type.__header_schema__(correlation_id=7))
            chunks = frame_response(ours, version, 7)
            assert read_response(memoryview(header + body), our_type, version) == (7, ours)
        assert b"".join(chunks) == len(header + body).to_bytes(4) + header + body


@each_api
def test_damaged_input_raises_only_malformed_message_error(api_key):
    rng = random.Random(api_key)
    for our_type, their_type, version in all_versions(api_key):
        intact = kio_bytes(random_entity(rng, their_type))
        for end in rng.sample(range(len(intact)), min(len(intact), 25)):
            with pytest.raises(MalformedMessageError, match=our_type.__name__):
                our_type.decode(memoryview(intact)[:end], version)
        for _ in range(40 if intact else 0):
            damaged = bytearray(intact)
            at = rng.randrange(len(intact))
            damaged[at : at + 1] = rng.choice([b"\0", b"\x80", b"\xff" * 5, rng.randbytes(1)])
            try:
                our_type.decode(memoryview(damaged), version)
            except MalformedMessageError as error:
                assert our_type.__name__ in str(error)


def test_error_codes_and_api_keys_have_kafkas_names():
    for code in ErrorCode:
        assert Errors(code.value).name == code.name.upper()
    for key, spec in API_SPECS.items():
        assert ApiKeys(key).name == spec.module.upper()


def all_versions(api_key):
    request = request_type(api_key)
    for version in range(request.MIN_VERSION, request.MAX_VERSION + 1):
        yield request, load_request_schema(api_key, version), version
        yield request.RESPONSE, load_response_schema(api_key, version), version


def kio_bytes(entity):
    buffer = io.BytesIO()
    entity_writer(type(entity))(buffer, entity)
    return buffer.getvalue()


def random_entity(rng, entity_type):
    return entity_type(
        **{
            field.name: random_value(rng, field.type, field.metadata.get("kafka_type"))
            for field in dataclasses.fields(entity_type)
            if "tag" not in field.metadata or not has_default(field) or rng.random() < 0.6
        }
    )


def has_default(field):
    return field.default is not dataclasses.MISSING


def random_value(rng, annotation, kafka_type):
    arguments = typing.get_args(annotation)
    if type(None) in arguments:
        return None if rng.random() < 0.25 else random_value(rng, arguments[0], kafka_type)
    if arguments:
        return tuple(random_value(rng, arguments[0], kafka_type) for _ in range(rng.randrange(3)))
    if kafka_type is None:
        return random_entity(rng, annotation)
    return random_primitive(rng, kafka_type)


def random_primitive(rng, kafka_type):
    length = rng.choice([0, 1, 5, 5, 126, 127, 128, 300])  # A varint grows at 127.
    match kafka_type:
        case "bool":
            return rng.random() < 0.5
        case "string":
            return rng.randbytes(length).hex()[:length] + rng.choice(["", "", "é€"])
        case "bytes" | "records":
            return rng.randbytes(length)
        case "uuid":
            return uuid.UUID(bytes=rng.randbytes(16))
        case "error_code":
            return rng.choice(ERROR_CODES)
        case "timedelta_i32" | "timedelta_i64":
            return rng.randrange(-1, 2**31) * MILLISECOND
        case "datetime_i64":
            return EPOCH + rng.randrange(2**31) * 1000 * MILLISECOND
        case "float64":
            return rng.uniform(-1e9, 1e9)
        case "uint16":
            return rng.randrange(2**16)
        case _:
            return int.from_bytes(rng.randbytes(int(kafka_type[3:]) // 8), signed=True)


def assert_same_values(ours, theirs):
    """Field by field, by name: equal bytes alone would not show two fields swapped."""
    defaults = type(ours)()
    their_fields = {plain_name(field.name): field for field in dataclasses.fields(theirs)}
    for name in ours.FIELDS:
        value, default = getattr(ours, name), getattr(defaults, name)
        field = their_fields.pop(plain_name(name), None)
        if field is None or (
            "tag" in field.metadata and getattr(theirs, field.name) == field.default
        ):
            assert value == default, name
        else:
            assert_same_value(value, getattr(theirs, field.name), field.metadata.get("kafka_type"))
    assert not their_fields


def assert_same_value(ours, theirs, kafka_type):
    if isinstance(ours, Structure):
        assert_same_values(ours, theirs)
    elif isinstance(ours, list) and dataclasses.is_dataclass(theirs):  # A list in a wrapper.
        assert_same_value(ours, theirs.topic_partitions, kafka_type)
    elif isinstance(ours, list):
        for our_element, their_element in zip(ours, theirs, strict=True):
            assert_same_value(our_element, their_element, kafka_type)
    elif kafka_type == "uuid":
        assert ours == (theirs.bytes if theirs else ZERO_UUID)
    elif kafka_type == "datetime_i64":
        assert ours == ((theirs - EPOCH) // MILLISECOND if theirs else -1)
    elif isinstance(theirs, datetime.timedelta):
        assert ours == theirs // MILLISECOND
    else:
        assert ours == theirs


def plain_name(name):
    """kio drops the unit from times, and splits words in its own way."""
    return name.removesuffix("_ms").replace("_", "")
