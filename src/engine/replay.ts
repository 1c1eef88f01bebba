// Brings a database up to the changelog. It writes what the steps wrote, and runs no rule.
import { ActionNeeded } from '../errors.js';
import type { ChangelogTopic, Checkpoint, Write } from './ports.js';
import { decodeRecord, encodeRecord, FIRST_RECORD, StepAssembler } from './step-record.js';
import type { ChangelogRecord, LoggedStep } from './step-record.js';

const BATCH_BYTES = 4_000_000;
/** More commits than any worker has made since a checkpoint was copied or logged. */
const FENCE_LEAP = 1e9;

/** Some steps as one change. It can be made again, and to documents that are newer than the checkpoints say. */
export interface Batch {
  /** By checkpoint, the id below which its outbox entries are deleted. That comes first. */
  published: Map<string, string>;
  /** One for each document, in any order. An `insert` or a `replace` does whichever is needed. */
  writes: Write[];
  /** These follow, in order. */
  updates: Extract<Write, { kind: 'update' }>[];
  /** These come last, all or none. */
  checkpoints: Checkpoint[];
}

/** The database that is being recovered. */
export interface Replica {
  checkpoints(): Promise<Checkpoint[]>;
  apply(batch: Batch): Promise<void>;
  repartition(partitions: number): Promise<void>;
}

/** A paused worker must not find the version that it remembers in a restored database. */
export const fenced = (checkpoint: Checkpoint): Checkpoint => ({
  ...checkpoint,
  version: checkpoint.version + FENCE_LEAP,
});

/** How far a database has come. */
export class Standing {
  /** It has every step before this offset. */
  readonly offset: number;
  epoch: number;
  private readonly partitions: number;
  private readonly steps: Map<string, number>;

  constructor(
    checkpoints: Checkpoint[],
    private readonly token: string,
  ) {
    this.offset = Math.max(...checkpoints.map(({ logged }) => logged));
    this.epoch = Math.max(...checkpoints.map(({ layout }) => layout.epoch));
    this.partitions = 1 + Math.max(...checkpoints.map(({ partition }) => partition));
    this.steps = new Map(checkpoints.map(({ _id, step }) => [_id, step]));
  }

  lacks(record: ChangelogRecord): boolean {
    if (record.epoch === FIRST_RECORD.epoch) return false;
    if (record.token !== this.token) throw foreign('is of another deployment than this database');
    if (record.epoch !== this.epoch) return record.epoch > this.epoch;
    if (record.kind === 'repartitioned') return record.partitions > this.partitions;
    return record.kind === 'part' && record.step > (this.steps.get(record.checkpoint) ?? 0);
  }

  advance({ checkpoints, after }: LoggedStep): void {
    checkpoints.forEach(({ _id, step, layout }, index) => {
      if (this.steps.get(_id) !== after[index])
        throw foreign(`goes on from step ${after[index]} of ${_id}, and this database has ${this.steps.get(_id)}`);
      this.steps.set(_id, step);
      this.epoch = layout.epoch;
    });
  }
}

function foreign(how: string): ActionNeeded {
  return new ActionNeeded(`The changelog ${how}. Restore its newest backup: see "Restore" in docs/runbook.md.`);
}

async function fence(replica: Replica, token: string): Promise<Standing> {
  const checkpoints = (await replica.checkpoints()).map(fenced);
  await replica.apply({ published: new Map(), writes: [], updates: [], checkpoints });
  return new Standing(checkpoints, token);
}

export class Replay {
  /** How many steps it has applied. */
  steps = 0;
  /** Records of an earlier epoch than this came too late. */
  private cut = 0;
  private readonly assembler = new StepAssembler();
  private batch = new BatchDraft();

  private constructor(
    private readonly replica: Replica,
    private readonly token: string,
    private standing: Standing,
  ) {}

  static async begin(replica: Replica, token: string): Promise<Replay> {
    return new Replay(replica, token, await fence(replica, token));
  }

  /**
   * Replays the topic, and cuts it so that a paused worker's late records do not count.
   * Resolves with the epoch of the cut, which is `leastEpoch` or a later one.
   */
  async catchUp(topic: ChangelogTopic, leastEpoch: number): Promise<number> {
    const next = (await this.run(topic.read(this.standing.offset))) ?? this.standing.offset;
    const epoch = await this.cutOff(topic, leastEpoch);
    await this.run(topic.read(next));
    return epoch;
  }

  async cutOff(topic: ChangelogTopic, leastEpoch: number): Promise<number> {
    const epoch = Math.max(leastEpoch, this.cut + 1, this.standing.epoch + 1);
    await topic.append([encodeRecord({ kind: 'cut', token: this.token, epoch })]);
    return epoch;
  }

  /** Resolves with the offset after the last record. */
  async run(records: AsyncIterable<{ offset: number; value: Buffer | null }>): Promise<number | null> {
    let next = null;
    for await (const { offset, value } of records) {
      next = offset + 1;
      const record = decodeRecord(value);
      if (!this.standing.lacks(record) || record.epoch < this.cut) continue;
      if (record.kind === 'cut') this.cut = record.epoch;
      else if (record.kind === 'repartitioned') await this.repartition(record.partitions);
      else {
        const step = this.assembler.add(record);
        if (step) this.take(step);
        this.batch.bytes += record.bytes.length;
        if (this.batch.bytes >= BATCH_BYTES || this.batch.updates.length > 0) await this.flush();
      }
    }
    await this.flush();
    return next;
  }

  private take(step: LoggedStep): void {
    this.standing.advance(step);
    // A second run must begin where this one did: a step may have its first part far before its last.
    for (const checkpoint of step.checkpoints) checkpoint.logged = this.standing.offset;
    this.batch.add(step);
    this.steps++;
  }

  private async repartition(partitions: number): Promise<void> {
    await this.flush();
    await this.replica.repartition(partitions);
    this.standing = await fence(this.replica, this.token);
  }

  private async flush(): Promise<void> {
    const batch = this.batch.finish();
    this.batch = new BatchDraft();
    if (batch.checkpoints.length > 0) await this.replica.apply(batch);
  }
}

/** Keeps only the last write of each document, and only the outbox entries that may be unpublished. */
class BatchDraft {
  bytes = 0;
  private readonly checkpoints = new Map<string, Checkpoint>();
  private readonly published = new Map<string, string>();
  private readonly writes = new Map<string, Write>();
  private readonly outboxes = new Map<string, Map<string, Write>>();
  /** They end a batch, since they must not reach what a later step wrote. */
  readonly updates: Batch['updates'] = [];

  add({ checkpoints, writes }: LoggedStep): void {
    for (const checkpoint of checkpoints) {
      const { _id, publishedBelow } = checkpoint;
      this.checkpoints.set(_id, fenced(checkpoint));
      if (publishedBelow > (this.published.get(_id) ?? '')) this.published.set(_id, publishedBelow);
      const outbox = this.outboxOf(_id);
      for (const id of outbox.keys()) if (id < publishedBelow) outbox.delete(id);
    }
    for (const write of writes) {
      if (write.kind === 'update') {
        this.updates.push(write);
        continue;
      }
      const id = write.kind === 'delete' ? write.id : write.document._id;
      const key = `${write.collection}/${id}`;
      if (write.collection === 'outbox') this.outboxOf(id.slice(0, id.indexOf('/'))).set(id, write);
      else if (write.kind !== 'ensure' || !this.writes.has(key)) this.writes.set(key, write);
    }
  }

  finish(): Batch {
    const writes = [this.writes, ...this.outboxes.values()].flatMap((some) => [...some.values()]);
    return { published: this.published, writes, updates: this.updates, checkpoints: [...this.checkpoints.values()] };
  }

  private outboxOf(checkpointId: string): Map<string, Write> {
    let outbox = this.outboxes.get(checkpointId);
    if (!outbox) this.outboxes.set(checkpointId, (outbox = new Map<string, Write>()));
    return outbox;
  }
}
