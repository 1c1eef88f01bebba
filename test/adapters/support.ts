import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { loadConfig } from '../../src/config/config.js';
import { Cluster } from '../../src/kafka/cluster.js';
import { Writer } from '../../src/kafka/writer.js';
import { adminOf } from '../support/kafka-admin.js';
import { testStack } from '../support/stack.js';
import { until } from '../support/until.js';

export async function testConfig() {
  return loadConfig({ ...(await testStack()).env(), OUTBOUND_NAMESPACE: `test-${randomBytes(4).toString('hex')}` });
}

/** Resolves with the error, and fails if there is none. */
export function failureOf(promise: Promise<unknown>): Promise<Error> {
  return promise.then(
    () => Promise.reject(new Error('It should have failed.')),
    (error) => error,
  );
}

/** Topics of a test's own on the test stack. */
export async function openBroker() {
  const config = await testConfig();
  const kafka = new Cluster(config.kafka);
  const admin = adminOf(kafka);
  const writer = new Writer(kafka);
  const topics = new Set<string>();
  await admin.connect();

  async function create(numPartitions = 1, topic = `${config.namespace}.${topics.size}`, configEntries = []) {
    topics.add(topic);
    await admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
    await until(`${topic} is empty and has leaders`, async () => {
      const offsets = await admin.fetchTopicOffsets(topic);
      return offsets.length === numPartitions && offsets.every(({ high }) => high === '0');
    });
    return topic;
  }

  return {
    kafka,
    admin,
    writer,
    create,
    write: (topic, values, partition = 0) =>
      writer.send(values.map((value) => ({ topic, partition, key: null, value: Buffer.from(value) }))),
    async recreate(topic) {
      await admin.deleteTopics({ topics: [topic] });
      await create(1, topic);
    },
    async close() {
      await admin.deleteTopics({ topics: [...topics] });
      await Promise.all([writer.close(), admin.disconnect()]);
      kafka.close();
    },
  };
}

/** A server on loopback that does what the test says with each socket, which it numbers from 0. */
export async function mockServer(serve) {
  const sockets = [];
  const server = createServer((socket) =>
    serve(
      socket.on('error', () => {}),
      sockets.push(socket) - 1,
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as { port: number }).port,
    sockets,
    close() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
