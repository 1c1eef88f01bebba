// The service with everything taken out but the trips through Kafka and one commit. It keeps no stock, checks nothing and makes
// its SNs up. It commits each request, with its SNs under a unique index and its log rows, and then publishes.
import type { ClientSession } from 'mongodb';
import { range, required } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import type { CommandRecord } from '../../src/contract/types.js';
import { openDeployment } from '../../src/deployment.js';
import { DURABLE } from '../../src/mongo/lease.js';
import { serve, type ToOutbox } from './loop.js';
import { RELAYED } from './records.js';

const deployment = await openDeployment(loadConfig());
const { client, db } = deployment;
const requests = db.collection(RELAYED);
const outbox = db.collection<{ _id: string }>('outbox');
await requests.createIndex({ sns: 1 }, { unique: true });

const serials = new Map<string, number>();

function nextSn(isbn: string): string {
  const serial = (serials.get(isbn) ?? 0) + 1;
  serials.set(isbn, serial);
  return `${isbn}-${serial}`;
}

async function commit(session: ClientSession, batch: CommandRecord[], toOutbox: ToOutbox): Promise<void> {
  const reserved = batch.map(({ requestId, address, lines }) => ({
    requestId,
    address,
    lines: required(lines, 'lines').map(({ isbn, quantity }) => ({
      isbn,
      quantity,
      sns: range(quantity).map(() => nextSn(isbn)),
    })),
  }));
  const documents = reserved.map(({ requestId, address, lines }) => {
    const [isbns, quantities] = [lines.map((line) => line.isbn), lines.map((line) => line.quantity)];
    return { _id: requestId, address, isbns, quantities, sns: lines.flatMap((line) => line.sns), at: Date.now() };
  });
  session.startTransaction(DURABLE);
  await client.bulkWrite<Record<string, { _id: string }>>(
    [
      ...documents.map((document) => ({ name: 'insertOne', namespace: requests.namespace, document }) as const),
      { name: 'insertOne', namespace: outbox.namespace, document: toOutbox(reserved) },
    ],
    { session },
  );
  await session.commitTransaction();
}

await serve(deployment, {
  openLane: () => Promise.resolve(commit.bind(null, client.startSession())),
  clearOutbox: (ids) => outbox.deleteMany({ _id: { $in: ids } }, { writeConcern: { w: 1 } }),
});
