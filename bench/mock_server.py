"""librdkafka's mock cluster, which lives inside a client, in a process of its own."""

import signal

from confluent_kafka import Producer

from bench.ready_file import announce, parse_flags

if __name__ == "__main__":
    flags = parse_flags()
    owner = Producer({"test.mock.num.brokers": flags.brokers})
    broker, *_ = owner.list_topics(timeout=30).brokers.values()
    announce(flags.ready_file, str(broker.host), broker.port)
    signal.pause()
