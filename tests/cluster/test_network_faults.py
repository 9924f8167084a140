"""Links that are cut, slow or narrow. Durations are only ever lower bounds."""

import socket
import time

import pytest

from minikafka import WaitTimeoutError
from tests.cluster.support import in_both_modes, values


@in_both_modes
def test_a_cut_follower_holds_writes_back_until_it_leaves_the_isr(trio, clients):
    writer = clients.writer(trio)
    writer.send("before")
    with trio.faults.cut(1, 3) as cut:
        writer.begin("held")
        cut.wait()
        assert (writer.client.flush(0.05), values(trio)) == (1, [b"before"])
        trio.clock.advance(seconds=60)
        assert (trio.isr("orders"), writer.finish()) == ({1, 2}, None)
    trio.wait_for_isr("orders")


def test_an_isolated_leader_acknowledges_a_write_that_is_then_lost(trio, clients):
    writer = clients.writer(trio, acks=1)
    writer.send("safe")
    trio.wait_for_records("orders", 1)
    with trio.faults.isolate(1):
        assert writer.send("doomed") is None
        trio.clock.advance(seconds=10)
        assert trio.leader("orders") == 2
    trio.wait_for_isr("orders")
    trio.faults.move_leader("orders", to=1)
    assert values(trio) == [b"safe"]


def test_a_broker_cut_from_the_controller_is_fenced_and_recovers(trio):
    with trio.faults.cut(2, "controller"):
        trio.clock.advance(seconds=10)
        assert trio.isr("orders") == {1, 3}
    trio.wait_for_isr("orders")


def test_a_request_crosses_a_cut_once_it_heals(solo, clients):
    writer = clients.writer(solo)
    writer.send("before")
    with solo.faults.cut("clients", 1, one_way=True) as cut:
        writer.begin("late")
        cut.wait()
        assert values(solo) == [b"before"]
    assert (writer.finish(), values(solo)) == (None, [b"before", b"late"])


def test_a_one_way_cut_lets_the_write_in_and_keeps_the_answer(solo, clients):
    writer = clients.writer(solo)
    writer.send("before")
    with solo.faults.cut(1, "clients", one_way=True):
        writer.begin("unanswered")
        solo.wait_for_records("orders", 2)
        assert writer.client.flush(0.05) == 1
    assert writer.finish() is None


@pytest.mark.parametrize("peer", [2, "clients"])
def test_delay_and_cap_slow_a_write(trio, clients, peer):
    writer = clients.writer(trio)
    writer.send("warm")
    for inject, amount in (trio.faults.delay, 0.06), (trio.faults.cap, 1_000_000):
        with inject(1, peer, amount) as fault:
            started = time.monotonic()
            assert writer.send(bytes(120_000)) is None
            assert time.monotonic() - started >= 0.1
        assert fault.fired


def test_a_link_without_traffic_has_not_fired(solo):
    with solo.faults.cut(1, "clients") as cut:
        assert cut.fired == 0
        with pytest.raises(WaitTimeoutError, match=r"broker 1 <-> clients> to fire once; saw 0"):
            cut.wait(timeout=0)


def test_dropping_connections_closes_them_and_clients_come_back(solo, clients):
    broker = solo.broker(1)
    with socket.create_connection((broker.host, broker.port), 10) as bystander:
        writer = clients.writer(solo)
        writer.send("before")
        solo.faults.drop_connections()
        assert bystander.recv(1) == b""
    assert writer.send("after") is None


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [(1, 1, "no link"), ("clients", "controller", "no link"), (1, 9, r"no broker 9, only \[1\]")],
)
def test_a_link_that_does_not_exist_is_refused(solo, source, target, message):
    with pytest.raises(ValueError, match=message):
        solo.faults.cut(source, target)
    assert solo.faults.active == []
