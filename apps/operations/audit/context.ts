import { brotliDecompressSync } from 'node:zlib';
import type { ClientSession, Db, Document } from 'mongodb';
import type { Request, StoredRequest } from '../../../processors/requests/index.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Changes } from './changes.js';
import type { Findings } from './findings.js';
import type { Traffic } from './traffic.js';

export type Counted =
  'requests' | 'holds' | 'packages' | 'books' | 'pages' | 'copies' | 'logRows' | 'levels' | 'orders';

/** What the checks of one audit share. */
export interface Audit {
  deployment: Deployment;
  startedAt: number;
  /** Work that has not moved since before this time is stuck. */
  stuckBefore: number;
  /** With these, nothing else is looked at. */
  changes: Changes | null;
  findings: Findings;
  traffic: Traffic;
  count(what: Counted, more: number): void;
}

/** MongoDB as it was at one moment. Its reads must not overlap. */
export class Snapshot {
  private constructor(
    private readonly db: Db,
    private readonly session: ClientSession,
  ) {}

  /** MongoDB keeps a snapshot for minutes only, so each batch takes its own. */
  static take<Result>(db: Db, read: (snapshot: Snapshot) => Promise<Result>): Promise<Result> {
    return db.client.withSession({ snapshot: true }, (session) => read(new Snapshot(db, session)));
  }

  async byId<Found extends { _id: string }>(
    collection: string,
    ids: string[],
    projection?: Document,
  ): Promise<Map<string, Found>> {
    const pipeline = [
      { $match: { _id: { $in: [...new Set(ids)] } } },
      ...(projection ? [{ $project: projection }] : []),
    ];
    const found = ids.length > 0 ? await this.aggregate<Found>(collection, pipeline) : [];
    return new Map(found.map((document) => [document._id, document]));
  }

  aggregate<Found extends Document>(collection: string, pipeline: Document[]): Promise<Found[]> {
    const options = { session: this.session, allowDiskUse: true };
    return this.db.collection(collection).aggregate<Found>(pipeline, options).toArray();
  }
}

/** A request is stored as its indexed fields, and all the others as JSON. */
export async function requestsById(snapshot: Snapshot, ids: string[]): Promise<Map<string, Request>> {
  const stored = await snapshot.byId<StoredRequest>('requests', ids);
  const read = ({ body, isPacked, ...fields }: StoredRequest) => {
    const text = isPacked ? brotliDecompressSync(Buffer.from(body, 'base64')).toString() : body;
    return { ...fields, ...JSON.parse(text) } as Request;
  };
  return new Map(Array.from(stored, ([id, it]) => [id, read(it)]));
}

/** Queries must repeat the filter of the partial index on holds to use it. */
export const HAS_SN = { $type: 'string' } as const;
