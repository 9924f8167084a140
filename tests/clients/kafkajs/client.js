// The commands of ../test_programs.py, in KafkaJS.
import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";

const [brokers, command, ...args] = process.argv.slice(2);
const logCreator = () => (entry) => console.error(entry.label, entry.log); // Not to stdout.
const kafka = new kafkajs.Kafka({ brokers: brokers.split(","), logCreator });

await { produce, consume, copy }[command](...args);

async function produce(topic, codec, ...values) {
  const producer = kafka.producer();
  await producer.connect();
  const compression = kafkajs.CompressionTypes[codec.toUpperCase()];
  await producer.send({ topic, compression, messages: values.map((value) => ({ key: value, value })) });
  await producer.disconnect();
}

async function consume(topic, groupId) {
  const consumer = await subscribe(topic, groupId);
  await consumer.run({ eachMessage: async ({ message }) => console.log(String(message.value)) });
  await text(process.stdin);
  await consumer.disconnect();
}

async function copy(source, target, groupId) {
  const producer = kafka.producer({ transactionalId: groupId, idempotent: true, maxInFlightRequests: 1 });
  await producer.connect();
  const consumer = await subscribe(source, groupId);
  const { partition, message } = await new Promise((resolve) =>
    consumer.run({ autoCommit: false, eachMessage: async (received) => resolve(received) }),
  );
  const partitions = [{ partition, offset: String(Number(message.offset) + 1) }];
  for (const end of ["abort", "commit"]) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: target, messages: [{ value: message.value }] });
    await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic: source, partitions }] });
    await transaction[end]();
  }
  await Promise.all([consumer.disconnect(), producer.disconnect()]);
}

async function subscribe(topic, groupId) {
  const consumer = kafka.consumer({ groupId });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  return consumer;
}
