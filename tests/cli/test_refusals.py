"""What `minikafka up` cannot do, it says in one line, with a non-zero status and no traceback."""

import logging
import re
import socket

import pytest

from minikafka.cli import main
from minikafka.cluster.timeline import Timeline
from minikafka.host.logger import Event
from tests.support import up
from tests.support.command import refusal

both_modes = pytest.mark.parametrize(
    "mode", [[], ["--processes"]], ids=["one-process", "processes"]
)


def refused(*flags):
    return refusal("up", "--port", 0, *flags)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--brokers=0", "1 to 100 brokers"),
        ("--first-id=-1", "-1"),
        ("--port=70000", "70000"),
        ("--set=num.partitions", "KEY=VALUE"),
        ("--set=num.partitions=many", "num.partitions"),
        ("--set=min.insync.replicas=0", "min.insync.replicas"),
        ("--set=min.insync.replica=2", "min.insync.replicas"),
        ("--set=node.id=4", "node.id"),
        ("--topic=../escape", "../escape"),
        ("--topic=orders:many", "NAME[:PARTITIONS[:REPLICAS]]"),
        ("--topic=orders:0", "partition"),
        ("--topic=orders:1:2", "broker"),
        ("--config=missing.properties", "missing.properties: No such file"),
        ("--config=.", "directory"),
        ("--config=new\nline", "new\\nline"),
        ("--ready-file=missing/ready.json", "no directory missing"),
    ],
)
def test_a_bad_flag_is_named(flag, cause):
    assert cause in refused(flag)


def test_a_bad_value_in_the_file_is_named(tmp_path):
    (file := tmp_path / "server.properties").write_text("log.retention.hours=a week\n")
    assert "'a week' for log.retention.hours" in refused("--config", file)


@both_modes
def test_a_taken_port(mode):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in refusal("up", "--port", port, *mode)


def snapshot(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@both_modes
def test_a_locked_data_directory(tmp_path, mode):
    with up("--data-dir", tmp_path, *mode):
        files = {path: path.read_bytes() for path in tmp_path.glob("*.properties")}
        assert "locked" in refused("--data-dir", tmp_path, *mode)
        assert files == {path: path.read_bytes() for path in tmp_path.glob("*.properties")}


def test_a_data_directory_that_is_a_file(tmp_path):
    (file := tmp_path / "file").touch()
    assert str(file) in refused("--data-dir", file)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"format.version=\d+", "format.version=99", "upgrade minikafka"),
        (r"minikafka.format.*", "", "not a minikafka data directory"),
        (r"node.id=1", "node.id=7", "belongs to node 7"),
        (r"cluster.id=.*", "cluster.id=another", "belongs to cluster another"),
    ],
    ids=["newer", "apache-kafka", "another-node", "another-cluster"],
)
def test_someone_elses_data_is_left_as_it_is(tmp_path, pattern, replacement, cause):
    with up("--data-dir", tmp_path, "--topic", "orders"):
        meta = tmp_path / "broker-1/meta.properties"
    meta.write_text(re.sub(pattern, replacement, meta.read_text()))
    before = snapshot(meta.parent)
    assert cause in refused("--data-dir", tmp_path)
    assert snapshot(meta.parent) == before


def test_a_bug_in_a_node_keeps_the_lines_of_its_traceback(monkeypatch):
    timeline = Timeline()
    timeline.record(Event(0, "broker-1", logging.ERROR, "Bug", "Traceback:\n  here\nOops: \x1b\n"))
    monkeypatch.setattr("minikafka.cli.ctl.run", lambda _: timeline.raise_bugs())
    monkeypatch.setattr("sys.argv", ["minikafka", "ctl", "status"])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code.splitlines()[1:] == ["[broker-1] Traceback:", "  here", r"Oops: \x1b"]
