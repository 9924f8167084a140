"""The benchmarks run, notice a log that differs from what was sent, and clean up after them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.report import Report
from bench.workloads import WORKLOADS
from minikafka import Cluster
from minikafka.lab.bench import topics
from minikafka.lab.bench.batches import Shape, build_batches
from minikafka.lab.bench.connection import BenchError
from minikafka.lab.bench.consumer import Consumer, read_back
from minikafka.lab.bench.figures import CLIENT_CPU, P50, THROUGHPUT
from minikafka.lab.bench.load import Limit, at_fixed_rate, flat_out
from minikafka.wire.compression import Compression
from minikafka.wire.records import RecordBatch

SMALL = Shape(100, 16_384)


def python(*arguments, status=0):
    command = [sys.executable, "-m", *map(str, arguments)]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    return run


def svg_texts(path):
    return [each.text for each in ElementTree.parse(path).iter() if each.text]


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


@contextmanager
def one_producer(cluster):
    brokers = {1: (cluster.broker(1).host, cluster.broker(1).port)}
    with (
        topics.fresh_topic(brokers, [[1]]) as name,
        topics.started_producers({0: brokers[1]}, name, SMALL) as (producer,),
    ):
        yield producer


# The suite


def test_quick_run_reports_every_workload_and_can_be_shown_again(tmp_path):
    saved, chart, page = (tmp_path / name for name in ("out.json", "out.svg", "out.html"))
    run = python("bench", "--quick", "--without", "unpipelined,uncompiled", "--json", saved)

    cluster = ["launch to ready, ms", "memory when idle, MB", "memory after load, MB"]
    throughput = ["MB/s", "broker CPU s/GB", "client CPU, % of a core"]
    latency = ["p50, µs", "p99, µs", "client CPU, % of a core"]
    measures = {"1-broker": cluster, "3-brokers": cluster}
    measures |= {w.name: throughput if "B" in w.name else latency for w in WORKLOADS}
    rows = {(name, measure) for name in measures for measure in measures[name]}
    reported = {}
    for row in json.loads(saved.read_text())["results"]:
        reported.setdefault(row["contender"], set()).add((row["workload"], row["measure"]))
    replicated = {row for row in rows if row[0].startswith(("rf3", "3"))}
    assert reported == {
        "minikafka": rows,
        "processes": replicated,
        "mock": {row for row in rows - replicated if row[0] != "consume-1KB"},
        "null": {row for row in rows if row[1] not in (*cluster, "broker CPU s/GB")},
    }
    for name, measure in rows:
        assert f"| {name} | {measure} |" in run.stdout

    assert python("bench", "--render", saved, "--svg", chart, "--html", page).stdout == run.stdout
    assert "round-trip: p50, µs (less is better)" in svg_texts(chart)
    assert "<td>rf3-round-trip</td>" in page.read_text()


def test_ratio_above_one_always_means_better_and_decides_the_targets():
    report = Report({"minikafka": "", "kafka": ""}, "machine", [])
    for megabytes in 100, 200, 900:
        report.add("consume-1KB", "minikafka", {THROUGHPUT: megabytes, CLIENT_CPU: 20})
        report.add("consume-1KB", "kafka", {THROUGHPUT: 100, CLIENT_CPU: 10})
    report.add("round-trip", "minikafka", {P50: 400})
    report.add("round-trip", "kafka", {P50: 100})

    ratios = [row["times_better_than_kafka"] for row in report.as_json()["results"][::2]]
    assert ratios == [2, None, 0.25]
    text = report.as_markdown()
    assert "| consume-1KB | MB/s | 200 (100 to 900) **2.00x** | 100 (100 to 100) |" in text
    assert "| consume-1KB | MB/s | kafka | 1.25 | 2.00 | 2.00 (1.00 to 9.00) | yes |" in text
    assert "| round-trip | p50, µs | kafka | 0.8 | 0.250 | 0.250 | **no** |" in text


# The client


def test_reading_back_notices_a_missing_different_or_damaged_batch(cluster):
    with one_producer(cluster) as producer:
        flat_out([producer], Limit(seconds=60, bytes=100_000))
        read_back(producer)

        consumer = Consumer(producer)
        batches = consumer.fetch_into(memoryview(bytearray(2**21)))
        batches[-1].data[-1] ^= 1
        with pytest.raises(BenchError, match=f"offset {batches[-1].base_offset} is not the one"):
            consumer.verify(batches)

        offset, crc = producer.sent[0]
        producer.sent[0] = (offset, crc ^ 1)
        with pytest.raises(BenchError, match="offset 0 is not the one that was sent"):
            read_back(producer)

        producer.end_offset += 1
        with pytest.raises(BenchError, match="records were sent, and the log has"):
            read_back(producer)


def test_an_acknowledgement_of_another_offset_or_an_error_ends_the_run(cluster):
    with one_producer(cluster) as producer:
        cluster.produce(producer.topic, [b"a stranger's"])
        with pytest.raises(BenchError, match=f"landed at {producer.end_offset + 1}"):
            flat_out([producer], Limit(seconds=60, bytes=1))
    with one_producer(cluster) as producer:
        cluster.faults.fail_requests("Produce", "NOT_ENOUGH_REPLICAS")
        with pytest.raises(BenchError, match="Produce failed with NOT_ENOUGH_REPLICAS"):
            flat_out([producer], Limit(seconds=60, bytes=1))


def test_a_stall_counts_against_every_record_that_fell_due_during_it(cluster):
    with one_producer(cluster) as producer:
        cluster.faults.delay_requests("Produce", 0.3, times=1)
        latencies = at_fixed_rate([producer], records_per_second=1000, seconds=0.1)
        read_back(producer)
    assert len(latencies) == 100
    assert min(latencies) > 0.19


def test_records_linger_until_their_time_is_up_or_their_batch_is_full(cluster):
    with one_producer(cluster) as producer:
        latencies = at_fixed_rate([producer], 1000, seconds=0.05, linger_seconds=0.1)
        assert len(producer.sent) == 1 + 1
        assert latencies[0] >= 0.1

        full = producer.batches[0].records
        at_fixed_rate([producer], 100 * full, seconds=0.03, linger_seconds=1000)
        assert len(producer.sent) == 2 + 3
        assert len(cluster.records(producer.topic)) == full + 50 + 3 * full


@pytest.mark.parametrize("codec", [Compression.NONE, Compression.LZ4, Compression.ZSTD])
def test_batches_are_full_of_records_that_vary_in_size(codec):
    for full in build_batches(Shape(100, 16_384, codec, compressible=bool(codec))):
        batch = RecordBatch(full.whole.data)
        sizes = [len(record.value) for record in batch.records()]
        assert 16_200 < 61 + len(batch.plain_records()) <= 16_384
        assert not codec or batch.size < 12_000
        assert (len(sizes), sum(sizes)) == (full.whole.records, full.whole.value_bytes)
        assert len(set(sizes)) > 50
