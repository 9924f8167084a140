"""Framing, ordering, and requests so wrong that the only answer is to hang up."""

import struct

import pytest

from tests.support import Error, batch, fetch_fields, produce_fields
from tests.support.connection import frame
from tests.support.messages import decode_response, encode_request


def header(api_key, version, client_id=b"\xff\xff"):
    return struct.pack(">hhi", api_key, version, 1) + client_id


BAD_BYTES = {
    "negative size": struct.pack(">i", -1),
    "size over socket.request.max.bytes": struct.pack(">i", 100 * 1024 * 1024 + 1),
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "empty frame": frame(b""),
    "half a header": frame(b"\x00\x03\x00"),
    "client id longer than the frame": frame(header(3, 1, b"\x7f\xff")),
    "unknown API": frame(header(9999, 0)),
    "negative API key": frame(header(-1, 0)),
    "removed API": frame(header(4, 0)),
    "controller's API": frame(header(63, 0) + bytes(24)),
    "version too new": frame(header(3, 99) + bytes(8)),
    "negative version": frame(header(3, -1) + bytes(4)),
    "Produce v2": frame(header(0, 2) + struct.pack(">hii", 1, 1000, 0)),
    "Fetch v3": frame(header(1, 3) + struct.pack(">iiiii", -1, 0, 0, 1000, 0)),
    "ListOffsets v0": frame(header(2, 0) + struct.pack(">ii", -1, 0)),
    "no body": frame(header(3, 1)),
    "array longer than the frame": frame(header(3, 1) + struct.pack(">i", 2**31 - 1)),
    "string longer than the frame": frame(header(3, 1) + struct.pack(">ih", 1, 500) + b"abc"),
    "null string": frame(header(3, 1) + struct.pack(">ih", 1, -1)),
    "null array": frame(header(3, 0) + struct.pack(">i", -1)),
    "endless varint": frame(header(3, 9) + b"\x00" + b"\xff" * 12),
}


@pytest.mark.parametrize("name", BAD_BYTES)
def test_bad_bytes_close_that_connection_and_no_other(cluster, name):
    bystander, offender = cluster.connect(), cluster.connect()
    bystander.call("ApiVersions", 0)

    offender.socket.sendall(BAD_BYTES[name])

    assert offender.is_closed_by_broker()
    assert bystander.call("ApiVersions", 0).error_code == Error.NONE


def test_a_request_before_bad_bytes_is_still_answered(cluster):
    connection = cluster.connect()
    connection.socket.sendall(connection.prepare("ApiVersions", 0) + BAD_BYTES["unknown API"])

    assert connection.receive().error_code == Error.NONE
    assert connection.is_closed_by_broker()


def test_a_request_may_arrive_a_byte_at_a_time(cluster):
    connection = cluster.connect()
    for byte in connection.prepare("Metadata", topics=[]):
        connection.socket.sendall(bytes([byte]))
    assert len(connection.receive().brokers) == 3


@pytest.mark.parametrize(
    "alter",
    [
        pytest.param(lambda request: request + b"extra", id="bytes after the body"),
        pytest.param(lambda request: request[:-1] + b"\x01\x63\x02ab", id="unknown tagged field"),
    ],
)
def test_what_a_request_holds_beyond_its_schema_is_ignored(cluster, alter):
    connection = cluster.connect()
    connection.socket.sendall(frame(alter(encode_request("Metadata", 12, {"topics": []}))))
    _, response = decode_response("Metadata", 12, connection.receive_frame())
    assert len(response.brokers) == 3


@pytest.mark.parametrize("client_id", [None, "", "näme\nwith a line break"])
def test_any_client_id_will_do(cluster, client_id):
    assert len(cluster.connect(client_id=client_id).call("Metadata", topics=[]).brokers) == 3


def test_pipelined_writes_are_appended_and_answered_in_order(replicated_partition):
    partition, connection = replicated_partition, replicated_partition.connection
    values = [b"%d" % number for number in range(30)]
    for number, value in enumerate(values):
        acks = 1 if number % 3 else -1  # A quick answer must not overtake a slow one.
        connection.send("Produce", **produce_fields({partition: batch(value)}, acks=acks))

    answers = [connection.receive().responses[0].partition_responses[0] for _ in values]

    assert [answer.base_offset for answer in answers] == list(range(30))
    partition.append(b"last")
    assert partition.values() == [*values, b"last"]


def test_a_read_behind_a_write_sees_it(replicated_partition):
    partition, connection = replicated_partition, replicated_partition.connection
    connection.send("Produce", **produce_fields({partition: batch(b"a")}))
    connection.send("Fetch", **fetch_fields({partition: 0}))

    connection.receive()
    assert connection.receive().responses[0].partitions[0].high_watermark == 1


def test_a_write_behind_a_long_poll_waits_its_turn(partition):
    connection = partition.connection
    connection.send("Fetch", **fetch_fields({partition: 0}, max_wait_ms=300))
    connection.send("Produce", **produce_fields({partition: batch(b"a")}))

    assert connection.receive().responses[0].partitions[0].records == b""
    assert connection.receive().responses[0].partition_responses[0].base_offset == 0


def test_a_client_that_leaves_during_a_long_poll_disturbs_nobody(cluster, partition):
    with cluster.connect(partition.leader) as leaver:
        leaver.send("Fetch", **fetch_fields({partition: 0}, max_wait_ms=10_000))
        assert leaver.is_silent_for(0.05)

    partition.append(b"a")
    assert partition.values() == [b"a"]
