import type { StoredRequest } from '../../../processors/requests/index.js';
import { MOVABLE_STATES } from '../../../processors/requests/reviews.js';
import type { ProcessorName } from '../../../src/contract/topics.js';
import { senderName } from '../../../src/engine/checkpoint.js';
import {
  Conflict,
  FenceLost,
  type Lease,
  type OutboxEntry,
  type StepPart,
  type Store,
  type Stored,
  type Timed,
  type Transaction,
} from '../../../src/engine/ports.js';
import type { Outgoing, Processor } from '../../../src/engine/processor.js';
import type { Warehouse } from '../../../src/warehouses.js';
import type { Host } from '../host.js';
import type { Point } from '../tally.js';
import { injected, type World } from '../world.js';
import { clone, HeldAlready, type Database } from './database.js';

/** `chained` is all that the rules sent, in order, when some of it never came into the outbox. */
export type OnCommit = (transaction: Transaction, chained: Outgoing[] | null) => void;

type Sent = { by: ProcessorName; turn: number; outgoing: Outgoing };

/** One worker's connection to the database. As in production, reads are no part of the transaction. */
export class MemoryStore implements Store {
  /** The checkpoint versions that this worker believes in. */
  private readonly versions = new Map<ProcessorName, Map<string, number>>();
  /** What the rules have sent in the steps that are being decided, and in those that were flushed. */
  private sent: Sent[] = [];
  private readonly flushed = new Map<ProcessorName, Sent[]>();
  private turn = 0;
  /** The processors with a commit under way, and those of them that have decided more since it began. */
  private readonly committing = new Set<ProcessorName>();
  private readonly builtOn = new Set<ProcessorName>();

  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly database: Database,
    private readonly onCommit: OnCommit,
    private readonly epoch = 1,
  ) {}

  /** As a worker's store does after a slow append. */
  readonly confirm = (): Promise<void> => this.ask(null, () => this.refuseOtherEpoch());

  private refuseOtherEpoch(): void {
    if (this.epoch === this.database.epoch) return;
    this.world.count('worker of an old epoch refused');
    this.host.kill();
    throw injected('the epoch has ended');
  }

  /** The same processor, with a note taken of what its rules send. */
  watch(processor: Processor<unknown, unknown>): Processor<unknown, unknown> {
    const by = processor.name;
    return {
      ...processor,
      decide: (...args) => {
        const decision = processor.decide(...args);
        if (by === 'requests' || by === 'matching')
          for (const outgoing of decision.out) this.sent.push({ by, turn: this.turn++, outgoing: clone(outgoing) });
        if (this.committing.has(by)) this.builtOn.add(by);
        return decision;
      },
      open: (context) => {
        const state = processor.open(context);
        const flush = state.flush.bind(state);
        const take = () => {
          this.flushed.set(
            by,
            this.sent.filter((it) => it.by === by),
          );
          this.sent = this.sent.filter((it) => it.by !== by);
        };
        take();
        state.flush = (step) => (take(), flush(step));
        return state;
      },
    };
  }

  isFormerOwner(processor: ProcessorName): boolean {
    const isRaised = ([id, version]) => this.database.versionOf(id) > version;
    return (
      this.database.isLost ||
      this.epoch !== this.database.epoch ||
      [...(this.versions.get(processor) ?? [])].some(isRaised)
    );
  }

  async takeOver(processor: ProcessorName, partitions: number[]): Promise<Lease> {
    // Each fence is raised by a write of its own, so two takeovers can interleave.
    await this.host.pass('before a takeover');
    const checkpoints = await Promise.all(
      partitions.map((partition) =>
        this.ask(null, () => (this.refuseOtherEpoch(), this.database.raiseFence(senderName(processor, partition)))),
      ),
    );
    this.world.say(() => `${this.host.name} took over ${processor} ${partitions.join()}`);
    const versions = new Map(checkpoints.map(({ _id, version }) => [_id, version]));
    this.versions.set(processor, versions);
    return { checkpoints, commit: (...args) => this.watchCommit(...args), end: async () => {} };
  }

  find<Document extends Stored>(collection: string, ids: string[]): Promise<Document[]> {
    return this.ask('while loading', () => this.lookUp(collection, ids));
  }

  findHolds<Document extends Stored>(sns: string[]): Promise<Document[]> {
    const ids = () => sns.flatMap((sn) => this.database.holdOf.get(sn) ?? []);
    return this.ask('while loading', () => this.lookUp('holds', ids()));
  }

  listBooks(partition: number, after: string, limit: number): Promise<string[]> {
    return this.ask('while loading', () => {
      const books = this.database.all<Timed>('books').filter((book) => book.partition === partition);
      const ids = books.map((book) => book._id).filter((id) => id > after);
      return ids.sort().slice(0, limit);
    });
  }

  listWarehouses(): Promise<Warehouse[]> {
    return this.ask(null, () => clone(this.database.all<Warehouse>('warehouses')));
  }

  findAwaiting(partitions: number[], obstacles: string[] | null) {
    const isAwaited = (it: string) => obstacles?.includes(it) ?? true;
    return this.findRequests(partitions, ({ awaits }) => awaits?.some(isAwaited));
  }

  findMovable(partitions: number[], warehouse: string) {
    return this.findRequests(
      partitions,
      (it) => MOVABLE_STATES.includes(it.state) && it.terms.warehouses?.includes(warehouse),
    );
  }

  private findRequests(partitions: number[], fits: (request: StoredRequest) => unknown) {
    return this.ask('while loading', () =>
      this.database.all<StoredRequest>('requests').filter((it) => partitions.includes(it.partition) && fits(it)),
    );
  }

  timerLanes(collection: string, field: string): Promise<string[]> {
    const timed = () => this.database.all<Timed>(collection).filter(({ dueAt }) => dueAt !== null);
    return this.ask('while loading', () => [...new Set(timed().map((it) => it[field]))]);
  }

  nextTimers(
    collection: string,
    partitions: number[],
    limit: number,
    lane: object,
  ): Promise<(Timed & { dueAt: number })[]> {
    return this.ask('while loading', () =>
      this.database
        .all<Timed & { dueAt: number }>(collection)
        .filter(({ partition, dueAt }) => typeof dueAt === 'number' && partitions.includes(partition))
        .filter((it) => Object.entries(lane).every(([field, value]) => it[field] === value))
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

  readSteps(): Promise<StepPart[]> {
    return this.ask('while loading', () => this.lookUp('steps', [...this.database.collection('steps').keys()]));
  }

  clearSteps(ids: string[]): Promise<void> {
    return this.ask('before the outbox is cleared', () => {
      for (const id of ids) this.database.collection('steps').delete(id);
    });
  }

  /** As `untilLogged` does. */
  async untilLogged(ids: string[]): Promise<void> {
    const isUnlogged = () =>
      this.database.all<StepPart>('steps').some((it) => it.subjects.some((id) => ids.includes(id)));
    while (await this.ask(null, isUnlogged));
  }

  /** MongoDB returns each document once, and not in the order of asking. */
  private lookUp<Document extends Stored>(collection: string, ids: string[]): Document[] {
    const documents = this.database.collection(collection);
    const found = [...new Set(ids)].sort().flatMap((id) => documents.get(id) ?? []);
    return clone(found) as Document[];
  }

  private async watchCommit(transaction: Transaction, approval?: Promise<unknown>): Promise<void> {
    const names = new Set(transaction.checkpoints.map(({ processor }) => processor));
    const sent = [...names].flatMap((name) => this.flushed.get(name) ?? []).sort((one, other) => one.turn - other.turn);
    for (const name of names) this.committing.add(name);
    try {
      await this.commit(transaction, approval, names.size > 1 ? sent.map(({ outgoing }) => outgoing) : null);
    } catch (error) {
      if ([...names].some((name) => this.builtOn.has(name))) this.world.count('commit failed under a decided step');
      throw error;
    } finally {
      for (const name of names) for (const set of [this.committing, this.builtOn]) set.delete(name);
    }
  }

  private async commit(given: Transaction, approval: unknown, chained: Outgoing[] | null): Promise<void> {
    const { world, host } = this;
    const versions = new Map(this.versions);
    await host.pass('before the commit');
    // As late as the driver may serialise it, so that a document which the next step changes is noticed.
    const transaction = clone(given);
    await approval;
    const apply = () => {
      if (this.database.isLost || this.epoch !== this.database.epoch) return injected('the database is lost');
      try {
        this.database.commit(transaction);
      } catch (error) {
        if (error instanceof FenceLost) world.count('commit fenced off', host.name);
        if (error instanceof FenceLost && chained) world.count('chained commit fenced off');
        // Only a fault in the books that an owner keeps can bring it this far.
        world.check(1, !(error instanceof HeldAlready), () => `the index refused a copy: ${error.message}`);
        // A chained step's other task may report it only after the next takeover.
        const wasRaised = transaction.checkpoints.some(({ processor }) => this.isFormerOwner(processor));
        return error instanceof FenceLost && wasRaised ? new FenceLost('Injected: a takeover') : (error as Error);
      }
      for (const { _id, processor, version } of transaction.checkpoints) versions.get(processor)?.set(_id, version);
      this.onCommit(transaction, chained);
      return null;
    };
    if (world.strikes('commit refused', 0.01)) throw new Conflict('Injected: a write conflict');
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
    if (this.world.isDown('store') || this.database.isLost) throw injected('the store is down');
    const result = query();
    await this.host.hop();
    return result;
  }
}
