"""A cluster lives in somebody else's process. It takes nothing over, and leaves nothing behind."""

import asyncio
import gc
import socket
import tempfile
import threading

import psutil
import pytest

from minikafka import Cluster, ClusterError
from tests.cluster.support import run_python, values


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    """A function that lists what has appeared since the test began, and is still there."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Cluster().__enter__().__exit__()  # libuv opens a pipe once, for the life of the process.
    process = psutil.Process()

    def census():
        return {*threading.enumerate(), *process.children(), *tmp_path.iterdir()}

    gc.collect()
    before, descriptors = census(), process.num_fds()
    return lambda: [*census() - before, *["descriptor"] * (process.num_fds() - descriptors)]


@pytest.mark.parametrize("processes", [False, True])
def test_a_broken_cluster_leaves_nothing_behind(leftovers, processes):
    with Cluster(3, processes=processes) as cluster:
        cluster.create_topic("orders", replication_factor=3)
        cluster.produce("orders", [bytes(300_000)])
        cluster.broker(1).restart()
        cluster.faults.cut(1, 2)
        cluster.broker(2).pause()
        cluster.broker(3).kill()
        assert leftovers()
    assert leftovers() == []


@pytest.mark.parametrize("processes", [False, True])
def test_a_failed_start_leaves_nothing_behind(leftovers, tmp_path_factory, processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cluster = Cluster(port=taken.getsockname()[1], processes=processes)
        with pytest.raises(ClusterError, match="Cannot listen on"), cluster:
            pass
    data_dir = tmp_path_factory.mktemp("data")
    (data_dir / "broker-2").write_text("in the way")
    cluster = Cluster(2, data_dir=data_dir, processes=processes)
    with pytest.raises(ClusterError, match="broker-2"), cluster:
        pass
    assert leftovers() == []


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize("moment", ["Started", "Fault"])
def test_ctrl_c_leaves_nothing_behind(tmp_path, processes, moment):
    run_python(f"""
        import logging, os, signal, tempfile, threading, psutil
        from minikafka import Cluster

        class Interrupter(logging.Handler):
            def emit(self, record):
                if {moment!r} in record.getMessage():
                    log.removeHandler(self)
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        tempfile.tempdir = {str(tmp_path)!r}
        log = logging.getLogger("minikafka")
        log.setLevel(logging.INFO)
        log.addHandler(Interrupter())
        try:
            with Cluster(processes={processes}) as cluster:
                cluster.faults.lose_replies("Produce").wait(timeout=50)
        except KeyboardInterrupt:
            assert threading.active_count() == 1 and not psutil.Process().children()
            assert not os.listdir(tempfile.tempdir)
    """)


def test_a_cancelled_start_leaves_nothing_running(leftovers):
    async def start_and_cancel():
        starting = asyncio.ensure_future(Cluster(3).__aenter__())
        await asyncio.sleep(0)
        starting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await starting

    asyncio.run(start_and_cancel())
    assert leftovers() == []


def test_nothing_global_changes_and_no_client_is_imported():
    run_python("""
        import asyncio, logging, signal, sys

        def globals_():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            root = logging.root.level, list(logging.root.handlers)
            return asyncio.get_event_loop_policy(), handlers, root, sys.getswitchinterval()

        before = globals_()
        from minikafka import Cluster
        for processes in False, True:
            with Cluster(processes=processes) as cluster:
                for library in "kafka-python", "confluent-kafka", "aiokafka":
                    cluster.client_config(library, "consumer")
                cluster.broker(1).kill()
                assert globals_() == before
        assert globals_() == before
        assert not {"kafka", "confluent_kafka", "aiokafka"} & sys.modules.keys()
    """)


@pytest.mark.parametrize("date", ["2001-01-01", "2099-01-01"])
@pytest.mark.parametrize("first", ["import minikafka.cluster.cluster", "pass"])
def test_brokers_keep_real_time_under_freezegun(first, date):
    run_python(f"""
        from confluent_kafka import Producer
        from freezegun import freeze_time
        {first}
        with freeze_time({date!r}):
            from minikafka import Cluster, WaitTimeoutError

            with Cluster(2) as cluster:
                cluster.create_topic("orders", assignment=[[1, 2]])
                cluster.produce("orders", ["seeded"])
                cluster.broker(1).kill()
                config = cluster.client_config("confluent-kafka", "producer")
                producer = Producer(config | {{"log_level": 0}})
                producer.produce("orders", "sent")
                cluster.wait_for_records("orders", 2, timeout=20)
                cluster.clock.advance(days=6)
                assert len(cluster.records("orders")) == 2
                cluster.clock.advance(days=2)
                try:
                    cluster.wait_for_records("orders", 1, timeout=0.01)
                except WaitTimeoutError:
                    print("expired")
    """).index("expired")


def test_it_works_beside_a_busy_thread(clients):
    done = threading.Event()

    def spin():
        while not done.is_set():
            pass

    (thread := threading.Thread(target=spin)).start()
    try:
        with Cluster(2) as cluster:
            cluster.create_topic("orders", assignment=[[1, 2]])
            cluster.broker(1).kill()
            assert clients.writer(cluster).send("one") is None
            assert values(cluster) == [b"one"]
    finally:
        done.set()
        thread.join()


def test_a_cluster_that_is_not_running_says_so():
    with pytest.raises(ClusterError, match="`with` block"):
        Cluster().create_topic("orders")
    with Cluster() as cluster:
        broker, fault = cluster.broker(1), cluster.faults.cut(1, "clients")
    fault.undo()
    with pytest.raises(ClusterError, match="has stopped"):
        broker.start()
