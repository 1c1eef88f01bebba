// Compares a platform's stock with ours, for a sync and for the audit.
import { createReadStream } from 'node:fs';
import { appendFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { findFeeds } from '../../processors/dispatch/index.js';
import { inBatches } from '../../src/collections.js';
import type { Deployment } from '../../src/deployment.js';
import { BadInput } from '../../src/input/bad-input.js';
import { parseCopyOnHand, snIn } from '../../src/input/platform-stock.js';
import type { Platform, StockPage } from '../../src/platform/platform.js';
import { routeFor } from '../../src/platform/routes.js';
import { readWarehouses, spellLike } from '../../src/warehouses.js';
import { compareStock, Count, type Difference, type Sighting, type Survey } from './stock-count.js';

const DIFFERENCES_PER_BATCH = 2_000;

export type StockSource = Pick<Platform, 'movementsSince' | 'onHand'>;

export interface Comparison {
  /** Null when the platform cannot list its stock. */
  count: Count | null;
  /** Where its feed stood at the start, if it has one that is not fully on. */
  cursorToStart: string | null;
  /** It can be read several times. */
  differences: () => AsyncIterable<Difference[]>;
}

export async function* pagesFrom<Page extends StockPage>(
  first: Page | null,
  next: (cursor: string) => Promise<Page | null>,
) {
  for (let page = first; page; page = page.hasMore ? await next(page.cursor) : null) yield page;
}

/** The differences wait in a file, since a first sync has one for every copy. */
export async function withComparison<Result>(
  deployment: Deployment,
  name: string,
  platform: StockSource,
  onBadRow: (cause: string) => void,
  work: (comparison: Comparison) => Promise<Result>,
): Promise<Result> {
  const { db, config } = deployment;
  const movementsSince = async (at: string | null) => (await platform.movementsSince?.(at)) ?? null;
  const onHand = async (at: string | null) => (await platform.onHand?.(at)) ?? null;
  const feed = (await findFeeds(deployment)).get(name);
  const isOn = Boolean(feed?.isFull && feed.cursor);
  const cursor = (isOn ? feed?.cursor : (await movementsSince(null))?.cursor) ?? null;
  const since = Date.now();
  const first = await onHand(null);
  const { spell } = await readWarehouses(deployment);
  const covered = new Map<string, boolean>();
  const covers = (warehouse: string) => {
    if (!covered.has(warehouse)) covered.set(warehouse, routeFor(config.platforms, warehouse).name === name);
    return covered.get(warehouse) === true;
  };
  const sns = new Set<string>();
  function sighted(row: unknown): Sighting | [] {
    try {
      const copy = parseCopyOnHand(row, config);
      const grade = spellLike(config.grades, copy.grade);
      return covers(copy.warehouse)
        ? { ...copy, warehouse: spell(copy.warehouse), grade: copy.condition === 'defective' ? null : grade }
        : [];
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      const sn = snIn(row);
      if (sn !== null) sns.add(sn);
      onBadRow(`${sn ?? 'A copy'} was passed over: ${error.message}`);
      return [];
    }
  }
  async function* sightings() {
    for await (const { copies } of pagesFrom(first, onHand)) yield copies.flatMap(sighted);
  }

  const folder = await mkdtemp(join(tmpdir(), 'book-outbound-sync-'));
  const file = join(folder, 'differences');
  try {
    await appendFile(file, '');
    const count = first && new Count();
    const survey: Survey = { source: 'platform', sightings: sightings(), covers, since, sns };
    for await (const batch of count ? compareStock(db, survey, count) : [])
      if (batch.length > 0) await appendFile(file, batch.map((it) => `${JSON.stringify(it)}\n`).join(''));

    // The feed will see to the copies that it has yet to tell of.
    sns.clear();
    for await (const { movements } of pagesFrom(
      count && cursor !== null ? await movementsSince(cursor) : null,
      movementsSince,
    ))
      for (const movement of movements) sns.add(snIn(movement) ?? '');
    async function* differences() {
      for await (const lines of inBatches(createInterface(createReadStream(file)), DIFFERENCES_PER_BATCH))
        yield lines.map((line) => JSON.parse(line) as Difference).filter(({ sn }) => !sns.has(sn));
    }
    return await work({ count, cursorToStart: isOn ? null : cursor, differences });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
