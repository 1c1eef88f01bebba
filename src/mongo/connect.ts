import { once } from 'node:events';
import { MongoClient, type Db, type MongoClientOptions } from 'mongodb';
import type { Config } from '../config/config.js';
import { within } from '../deadline.js';
import { messageOf } from '../errors.js';
import { ELECTION_MS, throughElection } from './outage.js';

export interface Mongo {
  client: MongoClient;
  db: Db;
}

/**
 * The driver asks each member how it is, apart from our calls, and fails those calls when a member falls silent for the
 * sum of these two. That is less than the 10 s after which the others elect a new primary.
 */
const WATCHFUL = { heartbeatFrequencyMS: 2_000, connectTimeoutMS: 5_000 };

/** A worker tries again, so its calls fail early. A command's scan or index build takes as long as it takes. */
const PACES = {
  worker: { usual: { serverSelectionTimeoutMS: 5_000, socketTimeoutMS: 60_000 }, fixed: {} },
  command: { usual: { serverSelectionTimeoutMS: ELECTION_MS }, fixed: { socketTimeoutMS: 0 } },
};

export type Pace = keyof typeof PACES;

export async function connectMongo(
  { mongoUrl, namespace }: Pick<Config, 'mongoUrl' | 'namespace'>,
  pace: Pace = 'command',
): Promise<Mongo> {
  const { usual, fixed } = PACES[pace];
  const client = new MongoClient(mongoUrl, {
    ...unlessIn(mongoUrl, { appName: 'book-outbound', ...WATCHFUL, ...usual }),
    // These win over the URL: an owner must read what it wrote, and an acknowledged write must last.
    ...fixed,
    readPreference: 'primary',
    w: 'majority',
    promoteBuffers: true,
  });
  try {
    await untilAnyMemberAnswers(client);
    await throughElection(() => client.connect());
  } catch (error) {
    await client.close();
    throw new Error(`Cannot use MongoDB: ${messageOf(error)}`, { cause: error });
  }
  return { client, db: client.db(namespace ? `${namespace}_outbound` : 'outbound') };
}

function unlessIn(url: string, options: MongoClientOptions): MongoClientOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => !new RegExp(`[?&]${name}=`, 'i').test(url)));
}

/** An election is worth waiting for, and a wrong address is not. */
async function untilAnyMemberAnswers(client: MongoClient): Promise<void> {
  let refusal: Error | undefined;
  client.once('serverHeartbeatFailed', ({ failure }) => (refusal = failure));
  try {
    await within(client.options.connectTimeoutMS || ELECTION_MS, (signal) =>
      Promise.race([once(client, 'serverHeartbeatSucceeded', { signal }), client.connect()]),
    );
  } catch (error) {
    throw refusal ?? error;
  }
}
