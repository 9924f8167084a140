"""The benchmark suite runs, and notices a log that differs from what was sent."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.batches import build_batches
from bench.report import CLIENT_CPU, P50, THROUGHPUT, Report
from bench.servers import MINIKAFKA, BenchError, launch
from bench.topics import fresh_topic
from bench.workloads import WORKLOADS
from minikafka.wire.records import RecordBatch


def test_quick_run_reports_every_workload_with_and_without_pipelining(tmp_path):
    command = [sys.executable, "-m", "bench", "--quick", "--json", tmp_path / "out.json"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    cluster = ["launch to ready, ms", "memory when idle, MB", "memory after load, MB"]
    throughput = ["MB/s", "broker CPU s/GB", "client CPU, % of a core"]
    round_trip = ["p50, µs", "p99, µs", "client CPU, % of a core"]
    measures = {"1-broker": cluster, "3-brokers": cluster}
    measures |= {w.name: round_trip if "round-trip" in w.name else throughput for w in WORKLOADS}
    rows = [(name, measure) for name in measures for measure in measures[name]]
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    for contender in "minikafka", "minikafka, no pipelining":
        reported = [(r["workload"], r["measure"]) for r in results if r["contender"] == contender]
        assert sorted(reported) == sorted(rows)
    for name, measure in rows:
        assert f"| {name} | {measure} |" in run.stdout


def test_reading_back_notices_a_missing_or_different_batch():
    with (
        launch(MINIKAFKA, brokers=1) as server,
        fresh_topic(server, 1, build_batches(100, 16_384)) as (client,),
    ):
        client.read_back()

        offset, crc = client.sent[0]
        client.sent[0] = (offset, crc ^ 1)
        with pytest.raises(BenchError, match="not the one that was sent"):
            client.read_back()

        client.end_offset += 1
        with pytest.raises(BenchError, match="records were sent, and the log has"):
            client.read_back()


def test_batches_are_full_of_records_that_vary_in_size():
    for batch in build_batches(100, 16_384):
        sizes = [len(record.value) for record in RecordBatch(batch.data).records()]
        assert 16_200 < len(batch.data) <= 16_384
        assert (len(sizes), sum(sizes)) == (batch.records, batch.value_bytes)
        assert len(set(sizes)) > 50


def test_ratio_above_one_always_means_better_than_kafka():
    report = Report(["minikafka", "Kafka"])
    for megabytes in 100, 200, 900:
        report.add("work", "minikafka", {THROUGHPUT: megabytes, P50: 400, CLIENT_CPU: 20})
    report.add("work", "Kafka", {THROUGHPUT: 100, P50: 100, CLIENT_CPU: 10})

    assert [row["times_better_than_kafka"] for row in report.as_json()[::2]] == [2, 0.25, None]
    assert "| work | MB/s | 200 (100 to 900) **2.00x** | 100 |" in report.as_markdown()
