import type { Hold } from '../../../processors/matching/records.js';
import type { Holder } from '../../../processors/matching/stock-reader.js';
import type { Request } from '../../../processors/requests/index.js';
import type { ProcessorName } from '../../../src/contract/topics.js';
import { senderName } from '../../../src/engine/checkpoint.js';
import {
  FenceLost,
  type Lease,
  type OutboxEntry,
  type Store,
  type Stored,
  type Timed,
  type Transaction,
} from '../../../src/engine/ports.js';
import type { Outgoing, Processor } from '../../../src/engine/processor.js';
import type { Host } from '../host.js';
import type { Point } from '../tally.js';
import { injected, type World } from '../world.js';
import { clone, HeldAlready, project, type Database } from './database.js';

/** `chained` is all that the rules sent, in order, when some of it never came into the outbox. */
export type OnCommit = (transaction: Transaction, chained: Outgoing[] | null) => void;

/** One worker's connection to the database. As in production, reads are no part of the transaction. */
export class MemoryStore implements Store {
  /** The checkpoint versions that this worker believes in. */
  private readonly versions = new Map<ProcessorName, Map<string, number>>();
  /** What the rules have sent in the steps under way. */
  private sent: { by: ProcessorName; outgoing: Outgoing }[] = [];

  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly database: Database,
    private readonly onCommit: OnCommit,
  ) {}

  /** The same processor, with a note taken of what its rules send. */
  watch(processor: Processor<unknown, unknown>): Processor<unknown, unknown> {
    const by = processor.name;
    return {
      ...processor,
      decide: (...args) => {
        const decision = processor.decide(...args);
        if (by === 'requests' || by === 'matching')
          for (const outgoing of decision.out) this.sent.push({ by, outgoing: clone(outgoing) });
        return decision;
      },
      open: (context) => {
        const state = processor.open(context);
        for (const name of ['committed', 'abandoned'] as const) {
          const endStep = state[name].bind(state);
          state[name] = () => {
            this.sent = this.sent.filter((it) => it.by !== by);
            endStep();
          };
        }
        return state;
      },
    };
  }

  isFormerOwner(processor: ProcessorName): boolean {
    return [...(this.versions.get(processor) ?? [])].some(([id, version]) => this.database.versionOf(id) > version);
  }

  async takeOver(processor: ProcessorName, partitions: number[]): Promise<Lease> {
    // Each fence is raised by a write of its own, so two takeovers can interleave.
    await this.host.pass('before a takeover');
    const checkpoints = await Promise.all(
      partitions.map((partition) => this.ask(null, () => this.database.raiseFence(senderName(processor, partition)))),
    );
    this.world.say(() => `${this.host.name} took over ${processor} ${partitions.join()}`);
    const versions = new Map(checkpoints.map(({ _id, version }) => [_id, version]));
    this.versions.set(processor, versions);
    return { checkpoints, commit: (transaction) => this.commit(clone(transaction)), end: async () => {} };
  }

  find<Document extends Stored>(collection: string, ids: string[], fields?: string[]): Promise<Document[]> {
    return this.ask('while loading', () => this.lookUp(collection, ids, fields));
  }

  findHolds<Document extends Stored>(sns: string[]): Promise<Document[]> {
    const ids = () => sns.flatMap((sn) => this.database.holdOf.get(sn) ?? []);
    return this.ask('while loading', () => this.lookUp('holds', ids()));
  }

  async findHolders(sns: string[]): Promise<Map<string, Holder>> {
    const wanted = new Set(sns);
    const holders = new Map<string, Holder>();
    for (const { _id: holdId, fill, copies } of await this.findHolds<Hold>(sns)) {
      for (const { sn } of copies) if (wanted.has(sn)) holders.set(sn, { holdId, fill });
    }
    return holders;
  }

  async findMatching(ids: string[]): Promise<Map<string, number>> {
    const found = await this.find<Request>('requests', ids, ['state', 'attempt']);
    return new Map(found.filter(({ state }) => state === 'matching').map(({ _id, attempt }) => [_id, attempt]));
  }

  listPools(partition: number, after: string, limit: number): Promise<string[]> {
    return this.ask('while loading', () => {
      const pools = this.database.all<Timed>('pools').filter((pool) => pool.partition === partition);
      const ids = pools.map((pool) => pool._id).filter((id) => id > after);
      return ids.sort().slice(0, limit);
    });
  }

  nextTimers(collection: string, partitions: number[], limit: number): Promise<(Timed & { dueAt: number })[]> {
    return this.ask('while loading', () =>
      this.database
        .all<Timed & { dueAt: number }>(collection)
        .filter(({ partition, dueAt }) => typeof dueAt === 'number' && partitions.includes(partition))
        .sort((one, other) => one.dueAt - other.dueAt)
        .slice(0, limit)
        .map(({ _id, partition, dueAt }) => ({ _id, partition, dueAt })),
    );
  }

  readOutbox(checkpointId: string): Promise<OutboxEntry[]> {
    return this.ask('while loading', () => {
      const entries = this.database.all<OutboxEntry>('outbox').filter(({ _id }) => _id.startsWith(`${checkpointId}/`));
      if (entries.length > 0) this.world.count('outbox inherited', checkpointId);
      return clone(entries.sort((one, other) => (one._id < other._id ? -1 : 1)));
    });
  }

  clearOutbox(ids: string[]): Promise<void> {
    return this.ask('before the outbox is cleared', () => {
      for (const id of ids) this.database.collection('outbox').delete(id);
    });
  }

  /** MongoDB returns each document once, and not in the order of asking. */
  private lookUp<Document extends Stored>(collection: string, ids: string[], fields?: string[]): Document[] {
    const documents = this.database.collection(collection);
    const found = [...new Set(ids)].sort().flatMap((id) => documents.get(id) ?? []);
    return found.map((document) => project<Document>(document, fields));
  }

  private async commit(transaction: Transaction): Promise<void> {
    const { world, host } = this;
    const versions = new Map(this.versions);
    const isChained = new Set(transaction.checkpoints.map(({ processor }) => processor)).size > 1;
    const chained = isChained ? this.sent.map(({ outgoing }) => outgoing) : null;
    const apply = () => {
      try {
        this.database.commit(transaction);
      } catch (error) {
        if (error instanceof FenceLost) world.count('commit fenced off', host.name);
        if (error instanceof FenceLost && chained) world.count('chained commit fenced off');
        if (error instanceof HeldAlready) world.count('claim refused by the index', error.message);
        return error as Error;
      }
      for (const { _id, processor, version } of transaction.checkpoints) versions.get(processor)!.set(_id, version);
      this.onCommit(transaction, chained);
      return null;
    };
    await host.pass('before the commit');
    if (world.isDown('store') || world.strikes('unknown commit that did not', 0.003)) throw injected('no commit');
    if (world.strikes('unknown commit that arrives late', 0.003)) {
      world.scheduler.after(world.dice.between(1, 600), apply);
      throw injected('the commit timed out');
    }
    const refusal = apply();
    await (refusal ? host.hop() : host.pass('between commit and publish'));
    if (refusal) throw refusal;
    if (world.strikes('unknown commit that took effect', 0.003)) throw injected('the answer to the commit was lost');
  }

  private async ask<Result>(point: Point | null, query: () => Result): Promise<Result> {
    await (point ? this.host.pass(point) : this.host.hop());
    if (this.world.isDown('store')) throw injected('the store is down');
    const result = query();
    await this.host.hop();
    return result;
  }
}
