import { MongoClient, type Db } from 'mongodb';
import type { Config } from '../config/config.js';
import { messageOf } from '../errors.js';

export interface Mongo {
  client: MongoClient;
  db: Db;
}

export async function connectMongo({ mongoUrl, namespace }: Pick<Config, 'mongoUrl' | 'namespace'>): Promise<Mongo> {
  // What is passed here wins over the URL: an owner must read what it wrote, and an acknowledged write must last.
  const client = new MongoClient(mongoUrl, {
    ...(!/[?&]appName=/i.test(mongoUrl) && { appName: 'book-outbound' }),
    readPreference: 'primary',
    w: 'majority',
    serverSelectionTimeoutMS: 5_000,
    socketTimeoutMS: 60_000,
    promoteBuffers: true,
  });
  try {
    await client.connect();
  } catch (error) {
    await client.close();
    throw new Error(`Cannot use MongoDB: ${messageOf(error)}`, { cause: error });
  }
  return { client, db: client.db(namespace ? `${namespace}_outbound` : 'outbound') };
}
