// The log against each copy's life in MongoDB, row for row.
import { chunked, groupBy } from '../../../src/collections.js';
import type { LogRow } from '../../../src/contract/types.js';
import type { LifeEvent } from '../queries/copy-life.js';
import { readLog } from '../queries/log-reader.js';
import type { Stored } from '../../../src/engine/ports.js';
import { Snapshot, type Audit } from './context.js';
import { lifeIn, readCopyFacts, withoutEndedStays, type CopyFacts } from './copy-facts.js';
import { someOf, without } from './findings.js';
import { BUCKETS, Tally } from './tally.js';

/** About so many rows are compared one by one in a round. */
const ROWS_PER_ROUND = 50_000;
const ROWS_PER_COPY = 5;
const SNS_PER_SNAPSHOT = 1_000;

function describe(isbn: string, row: LifeEvent | LogRow): string {
  const { movement, at, status, condition, warehouse, requestId, attempt, packageId, operationId } = row;
  return (
    `${movement} at ${at} (${status}, ${isbn}/${condition}${row.grade ? `:${row.grade}` : ''}/${warehouse}` +
    (requestId === null ? '' : `, attempt ${attempt} of ${requestId}`) +
    (packageId === null ? '' : `, package ${packageId}`) +
    (operationId === null ? ')' : `, operation ${operationId})`)
  );
}

/** The past does not change, so both sides are tallied up to the audit's start while the system runs on. */
export class LogCheck {
  private readonly tally = new Tally();
  private facts = 0;
  private readonly since: number | undefined;

  constructor(private readonly audit: Audit) {
    this.since = audit.changes?.since;
  }

  expect(known: CopyFacts): void {
    for (const event of lifeIn(withoutEndedStays(known))) this.enter(1, known.sn, known.copy?.isbn ?? '', event);
  }

  async readTopic(): Promise<void> {
    await this.audit.traffic.untilPublished();
    for await (const rows of readLog(this.audit.deployment.gateway, 'log', { since: this.since })) {
      for (const row of rows) this.enter(-1, row.sn, row.isbn, row);
      this.audit.count('logRows', rows.length);
    }
  }

  /** Each round reads the log again, so it stops at the first that finds something. */
  async conclude(): Promise<void> {
    const rowsPerBucket = ROWS_PER_COPY + this.facts / BUCKETS;
    const rounds = chunked(this.tally.unevenBuckets(), ROWS_PER_ROUND, () => rowsPerBucket);
    for (const [index, buckets] of rounds.entries()) {
      if (await this.agreeOn(new Set(buckets))) continue;
      if (index + 1 < rounds.length) this.audit.findings.notes.add('The log differs for more copies than are counted.');
      return;
    }
  }

  private enter(sign: 1 | -1, sn: string, isbn: string, row: LifeEvent | LogRow): void {
    if (row.at > this.audit.startedAt || row.at < (this.since ?? 0)) return;
    this.tally.enter(sign, sn, describe(isbn, row));
    this.facts++;
  }

  /** The log must have all that MongoDB had before it was read, and nothing that MongoDB lacks afterwards. */
  private async agreeOn(buckets: Set<number>): Promise<boolean> {
    const { deployment, traffic, findings, changes } = this.audit;
    const { since } = this;
    const isSuspect = (sn: string) => buckets.has(Tally.bucketOf(sn));
    const sns: string[] = [];
    const copies = deployment.db.collection<Stored>('copies').find({}, { projection: { _id: 1 }, batchSize: 20_000 });
    for await (const sn of changes?.of('copies') ?? copies.map(({ _id }) => _id)) if (isSuspect(sn)) sns.push(sn);

    const before = await this.livesOf(sns);
    const isPublished = await traffic.untilPublished();
    const rows: LogRow[] = [];
    for await (const some of readLog(deployment.gateway, 'log', { since }))
      rows.push(...some.filter(({ sn }) => isSuspect(sn)));
    const rowsOf = groupBy(rows, (row) => row.sn);
    const after = await this.livesOf([...rowsOf.keys()]);

    let agree = isPublished;
    const report = (kind: 'log-missing' | 'log-extra', subject: string, side: string, facts: string[]) => {
      if (facts.length === 0) return;
      findings.add({ kind, subject, detail: `Only ${side} has: ${someOf(facts)}.` });
      agree = false;
    };
    if (!isPublished) findings.notes.add('Log rows wait in the outbox, so the log was not checked for missing rows.');
    for (const sn of new Set([...sns, ...rowsOf.keys()])) {
      const { logged, from } = sinceRollback(rowsOf.get(sn) ?? []);
      if (isPublished)
        report('log-missing', sn, 'MongoDB', without(factsIn(before.get(sn), Math.max(from, since ?? 0)), logged));
      report('log-extra', sn, 'the log', without(logged, factsIn(after.get(sn), 0)));
    }
    return agree;
  }

  private async livesOf(all: string[]): Promise<Map<string, CopyFacts>> {
    const batch = new Map<string, CopyFacts>();
    for (const sns of chunked(all, SNS_PER_SNAPSHOT)) {
      const read = (snapshot: Snapshot) => readCopyFacts(snapshot, { sns, isbns: [] });
      for (const known of await Snapshot.take(this.audit.deployment.db, read)) batch.set(known.sn, known);
    }
    return batch;
  }
}

function factsIn(known: CopyFacts | undefined, from: number): string[] {
  const life = known ? lifeIn(known).filter(({ at }) => at >= from) : [];
  return life.map((event) => describe(known?.copy?.isbn ?? '', event));
}

/** The log is never rewritten, and a restore by release 0.1.0 or 0.2.0 lost what the log says of a copy before its `rolled-back` row. */
function sinceRollback(unordered: LogRow[]): { logged: string[]; from: number } {
  const rows = unordered.toSorted((one, other) => one.sequence - other.sequence);
  const last = rows.findLastIndex(({ movement }) => movement === 'rolled-back');
  return { logged: rows.slice(last + 1).map((row) => describe(row.isbn, row)), from: (rows[last]?.at ?? -1) + 1 };
}
