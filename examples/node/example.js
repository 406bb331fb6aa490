// Produce, subscribe and query with KafkaJS and node-redis: npm install && node example.js
import { randomUUID } from "node:crypto";
import { Kafka, logLevel, Partitioners } from "kafkajs";
import { createClient } from "redis";

const { NORMFUSION_KAFKA = "localhost:9092", NORMFUSION_REDIS = "redis://localhost:6379" } = process.env;
const namespace = process.env.NORMFUSION_NAMESPACE;
const topic = (name) => (namespace ? `${namespace}.${name}` : name);
const prefix = namespace ? `normfusion:${namespace}` : "normfusion";
const kafka = new Kafka({ brokers: NORMFUSION_KAFKA.split(","), logLevel: logLevel.NOTHING });

// Produce. Setting the id makes a retry count once.
const id = randomUUID();
const event = { id, speaker: "ann", population: "Node users", behavior: `Trying ${id}`, status: "permitted" };
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
await producer.connect();
await producer.send({ topic: topic("testimony"), messages: [{ value: JSON.stringify(event) }] });
await producer.disconnect();

// Subscribe. KafkaJS reads only committed records by default, as it must here.
const consumer = kafka.consumer({ groupId: `example-${id}`, maxWaitTimeInMs: 200 });
await consumer.connect();
await consumer.subscribe({ topic: topic("norm-changes"), fromBeginning: true });
const flip = await new Promise((found) =>
  consumer.run({
    eachMessage: async ({ message }) => {
      const each = JSON.parse(message.value);
      if (each.cause === id) found(each);
    },
  }),
);
await consumer.disconnect();
console.log(`flip: ${flip.status} is ${flip.truth}`);

// Query. Redis has a flip's version before the flip is published.
const redis = await createClient({ url: NORMFUSION_REDIS }).connect();
const frame = JSON.parse(await redis.get(`${prefix}:frame:${flip.frame}`));
console.log(`believed: ${frame.believed}; count: ${frame.count}`);
await redis.close();
