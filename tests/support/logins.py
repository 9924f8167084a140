"""Logging in by hand, over a raw Connection, and with each Python client."""

import hashlib
import os
import ssl
from contextlib import contextmanager, suppress

import aiokafka
import confluent_kafka
import kafka
from scramp import ScramClient

from tests.support.connection import Connection
from tests.support.messages import Error
from tests.support.waiting import wait_until

SCRAM = {"SCRAM-SHA-256": (1, "sha256"), "SCRAM-SHA-512": (2, "sha512")}
MECHANISMS = ["PLAIN", *SCRAM]


def connect(port, ca_file=None, keystore=None):
    connection = Connection("127.0.0.1", port)
    if ca_file:
        context = ssl.create_default_context(cafile=ca_file)
        if keystore:
            context.load_cert_chain(keystore)
        connection.socket = context.wrap_socket(connection.socket, server_hostname="127.0.0.1")
    return connection


def log_in(connection, mechanism, user, password, version=None):
    """The last SaslAuthenticate response."""
    assert connection.call("SaslHandshake", 1, mechanism=mechanism).error_code == Error.NONE

    def send(token):
        return connection.call("SaslAuthenticate", version, auth_bytes=token.encode())

    if mechanism == "PLAIN":
        return send(f"\0{user}\0{password}")
    client = ScramClient([mechanism], user, password)
    if not (response := send(client.get_client_first())).error_code:
        client.set_server_first(response.auth_bytes.decode())
        if not (response := send(client.get_client_final())).error_code:
            client.set_server_final(response.auth_bytes.decode())
    return response


def upsertion(user, mechanism, password, iterations=4096):
    (number, algorithm), salt = SCRAM[mechanism], os.urandom(24)
    salted = hashlib.pbkdf2_hmac(algorithm, password.encode(), salt, iterations)
    fields = {"iterations": iterations, "salt": salt, "salted_password": salted}
    return {"name": user, "mechanism": number, **fields}


async def produce_with(library, config, topic, value):
    """Write one record and wait for its acknowledgement, or raise what the client reports."""
    if library == "aiokafka":
        producer = aiokafka.AIOKafkaProducer(**config)
        try:
            await producer.start()
            await producer.send_and_wait(topic, value)
        finally:
            await producer.stop()
    elif library == "kafka-python":
        producer = kafka.KafkaProducer(**config)
        try:
            producer.send(topic, value).get(30)
        finally:
            producer.close(timeout=1)
    else:
        outcomes = []
        with confluent_producer(config | {"error_cb": outcomes.append}) as producer:
            producer.produce(topic, value, on_delivery=lambda error, _: outcomes.append(error))
            wait_until(lambda: producer.poll(0.05), lambda _: outcomes, what="an outcome")
        if outcomes[0]:
            raise confluent_kafka.KafkaException(outcomes[0])


@contextmanager
def confluent_producer(config):
    """Closing one waits for its records, which after a failure may never be delivered."""
    with confluent_kafka.Producer(config) as producer:
        try:
            yield producer
        finally:
            producer.purge()
            with suppress(confluent_kafka.KafkaException):  # A fatal error would fail the close.
                producer.poll(0)


def connect_as(cluster, user=None, port=None):
    """A Connection with a user's credentials, by default to the first broker's usual port."""
    config = cluster.client_config("kafka-python", "admin", user=user)
    port = port or cluster.brokers[0].port
    connection = connect(port, config.get("ssl_cafile"), config.get("ssl_certfile"))
    if "sasl_mechanism" in config:
        login = config["sasl_plain_username"], config["sasl_plain_password"]
        if (error := log_in(connection, "PLAIN", *login).error_code) != Error.NONE:
            connection.close()
            raise ConnectionRefusedError(error.name)
    return connection
