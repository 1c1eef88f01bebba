import type { Db } from 'mongodb';
import { ActionNeeded } from '../errors.js';
import { FORMAT_VERSION } from '../engine/checkpoint.js';
import type { Layout } from '../engine/ports.js';

/** How many brokers keep each record, and how many must have it before it is acknowledged. */
export interface Replication {
  replicas: number;
  minInSync: number;
}

export interface StoredLayout extends Layout {
  _id: 'layout';
  format: number;
  /** What new topics get. Format 1 did not store it. */
  replication?: Replication;
  /** When the last `outbound backup` of this changelog began. */
  backedUpAt?: number;
  /** In a backup, until its recovery begins: how many documents each collection has. */
  documents?: Record<string, number>;
  /** The procedure that is under way, during which no worker may start. */
  unfinished: string | null;
}

export function layoutCollection(db: Db) {
  return db.collection<StoredLayout>('layout');
}

export async function findLayout(db: Db): Promise<StoredLayout | null> {
  const layout = await layoutCollection(db).findOne({ _id: 'layout' });
  if (layout && layout.format > FORMAT_VERSION) {
    throw new ActionNeeded(
      `The database has format ${layout.format}, and this release reads ${FORMAT_VERSION}. Upgrade it.`,
    );
  }
  return layout;
}

export async function readLayout(db: Db): Promise<StoredLayout> {
  const layout = await findLayout(db);
  if (!layout) throw new ActionNeeded(`Database ${db.databaseName} is not set up. Run \`outbound setup\`.`);
  refuseOlderFormat(layout);
  if (layout.documents) throw new ActionNeeded('This database is a restored backup. Run `outbound recover`.');
  if (layout.unfinished) throw new ActionNeeded(`\`outbound ${layout.unfinished}\` did not finish. Run it again.`);
  return layout;
}

export function refuseOlderFormat({ format }: StoredLayout): void {
  if (format === FORMAT_VERSION) return;
  throw new ActionNeeded(
    `The database has format ${format}, and this release needs ${FORMAT_VERSION}. Stop the workers and run \`outbound setup\`.`,
  );
}
