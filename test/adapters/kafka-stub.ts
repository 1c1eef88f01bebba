// Brokers that speak just enough of Kafka's protocol to do what a real one cannot be made to do on demand.
import { createRequire } from 'node:module';
import { Cluster } from '../../src/kafka/cluster.js';
import { mockServer } from './support.js';

const require = createRequire(import.meta.url);
const Encoder = require('kafkajs/src/protocol/encoder');
const Decoder = require('kafkajs/src/protocol/decoder');

/** Each with its key, and the version that is spoken. */
const APIS = {
  Produce: [0, 3],
  Fetch: [1, 4],
  ListOffsets: [2, 2],
  Metadata: [3, 4],
  ApiVersions: [18, 0],
  CreateTopics: [19, 2],
};
const LEADER_NOT_AVAILABLE = 5;
const UNKNOWN_TOPIC = 3;

const out = () => new Encoder();
const list = (items, write) =>
  items.reduce((all, item, index) => write(all, item, index), out().writeInt32(items.length));

/** Answers topic by topic and partition by partition, as the request lists them. */
function eachPartition(input, answer) {
  const topics = input.readArray(() => [input.readString(), input.readArray(() => answer(input.readInt32()))]);
  const joined = (parts) => list(parts, (all, part) => all.writeEncoder(part));
  return list(topics, (all, [name, parts]) => all.writeString(name).writeEncoder(joined(parts)));
}

const ANSWERS = {
  ApiVersions: () =>
    out()
      .writeInt16(0)
      .writeEncoder(
        list(Object.values(APIS), (all, [key, version]) => all.writeInt16(key).writeInt16(0).writeInt16(version)),
      ),

  Metadata(input, broker, { brokers, leaders }) {
    const length = input.readInt32();
    const view = broker.leaders ?? leaders;
    const names = length < 0 ? Object.keys(view) : Array.from({ length }, () => input.readString());
    const listed = brokers.filter(({ isFenced }) => !isFenced);
    const partition = (all, leader, index) =>
      all
        .writeInt16(leader < 0 ? LEADER_NOT_AVAILABLE : 0)
        .writeInt32(index)
        .writeInt32(leader)
        .writeArray([Math.max(leader, 0)])
        .writeArray([]);
    const topic = (all, name) =>
      all
        .writeInt16(view[name] ? 0 : UNKNOWN_TOPIC)
        .writeString(name)
        .writeBoolean(false)
        .writeEncoder(list(view[name] ?? [], partition));
    return out()
      .writeInt32(0)
      .writeEncoder(
        list(listed, (all, { id, port }) =>
          all.writeInt32(id).writeString('127.0.0.1').writeInt32(port).writeString(null),
        ),
      )
      .writeString('stub')
      .writeInt32(listed[0].id)
      .writeEncoder(list(names, topic));
  },

  Produce(input, broker) {
    input.forward(8);
    return eachPartition(input, (partition) => {
      input.readBytes();
      const errorCode = broker.refuses(partition);
      if (errorCode === 0) broker.appended.push(partition);
      return out().writeInt32(partition).writeInt16(errorCode).writeInt64(0).writeInt64(-1);
    }).writeInt32(0);
  },

  ListOffsets(input, broker) {
    input.forward(5);
    const offset = () => (input.readInt64() === -2n ? 0 : broker.end);
    const answer = (partition) => out().writeInt32(partition).writeInt16(0).writeInt64(-1).writeInt64(offset());
    return out().writeInt32(0).writeEncoder(eachPartition(input, answer));
  },

  Fetch(input) {
    input.forward(17);
    const nothing = (partition) => {
      input.forward(12);
      return out().writeInt32(partition).writeInt16(0).writeInt64(0).writeInt64(0).writeInt32(0).writeInt32(0);
    };
    return out().writeInt32(0).writeEncoder(eachPartition(input, nothing));
  },

  /** Refuses the first topic by policy, in words that tell what was asked for. */
  CreateTopics(input) {
    input.forward(4);
    const [name, , replicas] = [input.readString(), input.readInt32(), input.readInt16()];
    return out()
      .writeInt32(0)
      .writeInt32(1)
      .writeString(name)
      .writeInt16(44)
      .writeString(`Our policy forbids a factor of ${replicas}.`);
  },
};

/** `leaders` has, for each topic, the index of each partition's leader, or -1. A test changes it and the brokers at will. */
export async function stubCluster(count: number, leaders: Record<string, number[]> = {}) {
  const cluster = { brokers: [], leaders };
  for (let id = 0; id < count; id++) {
    const broker = {
      id,
      hangs: false,
      isFenced: false,
      leaders: null,
      end: 0,
      appended: [],
      asked: [],
      refuses: () => 0,
    };
    const server = await mockServer((socket) => {
      let unread = Buffer.alloc(0);
      socket.on('data', (bytes) => {
        unread = Buffer.concat([unread, bytes]);
        for (
          let end;
          unread.length >= 4 && unread.length >= (end = 4 + unread.readInt32BE());
          unread = unread.subarray(end)
        ) {
          const input = new Decoder(unread.subarray(4, end));
          const [key, , correlationId] = [input.readInt16(), input.readInt16(), input.readInt32(), input.readString()];
          const api = Object.keys(APIS).find((name) => APIS[name][0] === key);
          broker.asked.push(api);
          if (broker.hangs) continue;
          const answer = out()
            .writeInt32(correlationId)
            .writeEncoder(ANSWERS[api](input, broker, cluster));
          broker.write(socket, out().writeBytes(answer.buffer).buffer);
        }
      });
    });
    const write = (socket, bytes) => socket.write(bytes);
    cluster.brokers.push(Object.assign(broker, server, { address: `127.0.0.1:${server.port}`, write }));
  }
  const kafka = new Cluster({ brokers: cluster.brokers.map(({ address }) => address), tls: null, sasl: null });
  const close = () => [kafka, ...cluster.brokers].forEach((one) => one.close());
  return Object.assign(cluster, { kafka, close });
}
