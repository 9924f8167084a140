// npm install
// minikafka up --brokers 3 --port 0 -- npm test
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import kafkajs from "kafkajs";

const kafka = new kafkajs.Kafka({
  brokers: process.env.KAFKA_BOOTSTRAP_SERVERS.split(","),
  logLevel: kafkajs.logLevel.NOTHING,
});

async function control(method, path, parameters) {
  const response = await fetch(`${process.env.MINIKAFKA_CONTROL_URL}/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(parameters),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function connect(t, options) {
  const producer = kafka.producer(options);
  await producer.connect();
  t.after(() => producer.disconnect());
  return (value) => producer.send({ topic: "orders", messages: [{ value }] });
}

async function storedOrders() {
  const records = await control("GET", "/topics/orders/records");
  return records.map((record) => record.value);
}

beforeEach(async () => {
  await control("POST", "/cluster/reset");
  await control("POST", "/topics", { name: "orders", partitions: 1, replication_factor: 3 });
});

for (const [idempotent, expected] of [
  [false, ["order-1", "order-1"]],
  [true, ["order-1"]],
]) {
  test(`with idempotent: ${idempotent}, a lost reply leaves ${expected}`, async (t) => {
    const placeOrder = await connect(t, { idempotent });
    const fault = await control("POST", "/faults/lose-replies", { api: "Produce" });

    await placeOrder("order-1");

    assert.equal((await control("GET", `/faults/${fault.id}`)).fired, 1);
    assert.deepEqual(await storedOrders(), expected);
  });
}

test("orders keep flowing when the leader crashes", async (t) => {
  const placeOrder = await connect(t, { idempotent: true });
  await placeOrder("order-1");

  const [{ leader }] = await control("GET", "/partitions?topic=orders");
  await control("POST", `/nodes/${leader}/kill`);
  await placeOrder("order-2");

  assert.deepEqual(await storedOrders(), ["order-1", "order-2"]);
});
