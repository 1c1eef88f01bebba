import type { Logger } from 'pino';
import { sumOf } from '../collections.js';
import { isAnswer } from '../contract/topics.js';
import { ActionNeeded, messageOf } from '../errors.js';
import { Calls } from './calls.js';
import { runStep, type Commit, type OpenStep } from './chain.js';
import { Bell, outageDelay, sleep } from './clock.js';
import { decideMessages, RuleFailed } from './decide.js';
import type { Feed } from './feed.js';
import { Intake, STEP_WEIGHT, type Entry, type Source } from './intake.js';
import { recordsOf } from './outbox.js';
import { Pipeline } from './pipeline.js';
import { Conflict } from './ports.js';
import type { Checkpoint, Lease, Membership, Reader, Timed, Write } from './ports.js';
import type { Processor, StateStore } from './processor.js';
import { Publisher, type Persist } from './publisher.js';
import type { StepSize } from './step-size.js';
import { StepDraft, type Envelope, type Finished } from './step.js';
import type { Surroundings } from './surroundings.js';
import { Timers } from './timers.js';

const TIMERS_PER_STEP = 200;
/** How long a former owner that is alive gets to publish its own outbox, which spares consumers the repeats. */
const HANDOVER_MS = 300;
/** How long an owner that leaves tries to publish. Its successor publishes what is left. */
const FAREWELL_MS = 3_000;
/** Positions that only passed repeats need no commit of their own until the owner has been idle this long. */
const IDLE_COMMIT_MS = 200;
const FENCE_CHECK_MS = 30_000;

export interface TaskContext<Message> extends Surroundings {
  processor: Processor<unknown, Message>;
  feed: Feed<Message>;
  membership: Membership;
  stepSize: StepSize;
}

/** The work on some partitions from one takeover until they are revoked or anything is in doubt. */
export class Task<Message> {
  readonly calls: Calls;
  private readonly checkpoints: Map<number, Checkpoint>;
  private readonly intake: Intake<Message>;
  private readonly pipeline: Pipeline;
  private readonly timers: Timers;
  private readonly publisher: Publisher;
  private readonly state: StateStore<unknown, Message>;
  private readonly logger: Logger;
  private readonly work = new Bell();
  private readonly room = new Bell();
  private readonly leaving = new AbortController();
  private readonly ended = new AbortController();
  private failure: { error: unknown } | null = null;
  private passed: Entry<Message>[] = [];
  private passedCommitAt = Infinity;

  constructor(
    private readonly context: TaskContext<Message>,
    private readonly lease: Lease,
    /** Their outboxes are published, and nothing else is done. */
    stalled: ReadonlyMap<number, unknown>,
  ) {
    const { processor, store, clock } = context;
    const active = lease.checkpoints.filter(({ partition }) => !stalled.has(partition));
    const partitions = active.map((checkpoint) => checkpoint.partition);
    this.logger = context.logger;
    this.calls = new Calls(clock);
    this.checkpoints = new Map(active.map((checkpoint) => [checkpoint.partition, checkpoint]));
    this.intake = new Intake(active);
    this.pipeline = new Pipeline(store);
    this.timers = new Timers(store, processor, partitions, (lane) =>
      Math.min(this.state.timerCapacity?.(lane) ?? Infinity, context.stepSize.of(TIMERS_PER_STEP)),
    );
    this.publisher = new Publisher(context, this.persist, this.work.ring);
    this.state = processor.open({
      partitions,
      clock,
      state: this.pipeline,
      committed: () => this.pipeline.committed,
      logger: this.logger,
      tell: (delivery, weight = 1) => this.queue({ ...delivery, weight, arrivedAt: performance.now() }),
      wake: this.work.ring,
    });
  }

  /** Resolves after `leave`. Rejects when the partitions must be taken over again before more is done. */
  async run(): Promise<void> {
    const { processor, neighbours, clock } = this.context;
    const readers: Reader[] = [];
    const publishing = this.publisher.run().catch(this.fail);
    try {
      await Promise.all([this.inheritOutbox(), this.timers.start()]);
      neighbours.set(processor.name, { name: processor.name, receive: this.receiveDirectly, lend: this.lend });
      for (const source of ['inbox', 'input'] as const) {
        const topic = this.context.feed.topicOf(source);
        // With no partition, a read would never be answered, and Kafka would be blamed.
        if (!topic || this.checkpoints.size === 0) continue;
        const cursors = Array.from(this.checkpoints.values(), ({ partition, [source]: position }) => ({
          partition,
          ...position,
        }));
        const reader = this.context.log.reader(topic, cursors);
        readers.push(reader);
        this.keepReading(source, reader).catch(this.fail);
      }
      this.keepCheckingFence().catch(this.fail);
      while (!this.leaving.signal.aborted) await (this.hasWork() ? this.step() : this.rest());
    } catch (error) {
      this.fail(error);
    }
    neighbours.delete(processor.name);
    await this.pipeline.drain();
    this.state.end?.(this.failure?.error);
    this.publisher.close();
    await Promise.race([publishing, sleep(clock, FAREWELL_MS, this.ended.signal)]);
    this.ended.abort();
    await Promise.allSettled([this.lease.end(), ...readers.map((reader) => reader.close())]);
    if (this.failure) throw this.failure.error;
  }

  /** Lets the step under way finish. */
  readonly leave = (): void => {
    this.leaving.abort();
    this.work.ring();
    this.room.ring();
  };

  private readonly fail = (error: unknown): void => {
    if (!this.leaving.signal.aborted) this.failure = { error };
    this.leave();
  };

  private readonly persist: Persist = async (what, attempt) => {
    for (let failures = 0; ; failures++) {
      try {
        const result = await this.calls.watch(what, attempt);
        if (failures > 0) this.logger.info(`Can ${what} again`);
        return result;
      } catch (error) {
        if (error instanceof ActionNeeded || this.ended.signal.aborted) throw error;
        if (failures === 0) this.logger.warn({ cause: messageOf(error) }, `Cannot ${what}; trying again`);
        this.calls.failed(what, error);
        await sleep(this.context.clock, outageDelay(failures), this.ended.signal);
        if (this.ended.signal.aborted) throw error;
      }
    }
  };

  private async inheritOutbox(): Promise<void> {
    const { store, changelog, clock } = this.context;
    const read = async () => (await Promise.all(this.lease.checkpoints.map(({ _id }) => store.readOutbox(_id)))).flat();
    let entries = await read();
    if (entries.length > 0) entries = await sleep(clock, HANDOVER_MS, this.leaving.signal).then(read);
    const bytes = await changelog.inherit();
    this.publisher.add({ entries, records: entries.flatMap(recordsOf), bytes, onLogged: () => false });
  }

  private async keepReading(source: Source, reader: Reader): Promise<void> {
    const { feed } = this.context;
    const reading = `read its ${source}` as const;
    const decoding = `decode its ${source}` as const;
    while (!this.leaving.signal.aborted) {
      for (const { partition, records, next } of await this.persist(reading, () => reader.read())) {
        for (const record of records) {
          while (this.intake.isFull(source) && !this.leaving.signal.aborted) {
            this.work.ring();
            await this.room.wait();
          }
          if (this.leaving.signal.aborted) return;
          await this.persist(decoding, () => feed.queue(this.intake, source, partition, record));
        }
        const passes = { source, position: next };
        this.intake.push(source, { partition, weight: 1, arrivedAt: performance.now(), passes });
      }
      this.work.ring();
    }
  }

  /** A former owner may wake, take over late, commit and die. Only a commit shows an idle owner that it left work. */
  private async keepCheckingFence(): Promise<void> {
    while (!this.leaving.signal.aborted) {
      await sleep(this.context.clock, FENCE_CHECK_MS, this.leaving.signal);
      for (const partition of this.checkpoints.keys())
        this.queue({ partition, weight: 1, arrivedAt: performance.now() });
      // An operator's command may have died between its commit and the changelog.
      if (!this.checkpoints.has(0) || this.leaving.signal.aborted) continue;
      const bytes = await this.persist('log its steps', () => this.context.changelog.inherit());
      this.publisher.add({ entries: [], records: [], bytes, onLogged: () => true });
    }
  }

  private readonly receiveDirectly = ({ partition, sender, number, body }: Envelope): boolean => {
    if (this.intake.isFull('inbox') || !this.intake.expects(partition, sender, number)) return false;
    this.intake.accept(partition, sender, number);
    const message = body as Message;
    const weight = 1 + this.context.processor.weigh(message);
    this.queue({ partition, message, numbered: { sender, number }, weight, arrivedAt: performance.now() });
    return true;
  };

  private queue(entry: Entry<Message>): void {
    this.intake.push('inbox', entry);
    this.work.ring();
  }

  private get wakeAt(): number {
    if (this.publisher.isFull) return Infinity;
    if (!this.intake.isEmpty) return -Infinity;
    return Math.min(this.timers.nextDueAt, this.passedCommitAt);
  }

  private hasWork(): boolean {
    return this.wakeAt <= this.context.clock.now();
  }

  private async rest(): Promise<void> {
    const { clock } = this.context;
    const cancel = this.wakeAt === Infinity ? null : clock.after(this.wakeAt - clock.now(), this.work.ring);
    await this.work.wait();
    cancel?.();
  }

  private async step(): Promise<void> {
    const { clock, stepSize, processor, neighbours } = this.context;
    const endTurn = await this.pipeline.takeTurn();
    try {
      if (this.leaving.signal.aborted) return endTurn();
      const hasTimers = this.timers.nextDueAt <= clock.now();
      // The commit under way may move any timer.
      if (hasTimers) await this.pipeline.committed;
      const now = clock.now();
      const due = hasTimers ? await this.timers.takeDue(now) : [];
      const limit = stepSize.of(STEP_WEIGHT);
      const taken = this.take(limit);
      const entries = this.passed.concat(taken);
      const isIdle = due.length === 0 && !entries.some((entry) => entry.message ?? entry.forward ?? entry.deadLetter);
      if (isIdle && now < this.passedCommitAt) {
        this.passed = entries;
        if (entries.length > 0) this.passedCommitAt = Math.min(this.passedCommitAt, now + IDLE_COMMIT_MS);
        return endTurn();
      }
      this.passed = [];
      this.passedCommitAt = Infinity;
      const neighbour = (processor.chainsTo && neighbours.get(processor.chainsTo)) ?? null;
      await runStep(this.open(now, entries, due, limit - weightOf(taken), endTurn), neighbour, this.commit);
    } catch (error) {
      this.fail(error);
      endTurn();
    }
  }

  private readonly commit: Commit = (transaction, approval) =>
    this.context.changelog.commit(transaction, (whole) =>
      this.calls.watch('commit', () => this.lease.commit(whole, approval)),
    );

  private take(limit: number): Entry<Message>[] {
    const entries = this.intake.take(limit);
    this.room.ring();
    return entries;
  }

  private readonly lend = async (): Promise<OpenStep | null> => {
    const endTurn = await this.pipeline.takeTurn();
    if (!this.leaving.signal.aborted && !this.publisher.isFull)
      return this.open(this.context.clock.now(), [], [], 0, endTurn);
    endTurn();
    return null;
  };

  /** `room` is the weight that it may take in besides. */
  private open(now: number, entries: Entry<Message>[], due: Timed[], room: number, endTurn: () => void): OpenStep {
    const { context, state, pipeline } = this;
    const draft = new StepDraft<Message>(now, this.checkpoints, context.codec, context.layout);
    for (const entry of entries) draft.include(entry);
    for (const timer of due) draft.includeTimer(timer);
    const arrivedAt = entries.reduce((at, it) => (it.message ? Math.min(at, it.arrivedAt) : at), performance.now());
    let others: Write[] = [];
    let result: Finished | null = null;
    return {
      processor: context.processor,
      draft,
      after: pipeline.committed,
      async decide() {
        const deliveries = draft.deliveries.splice(0);
        if (deliveries.length > 0)
          others = others.concat(await decideMessages(context.processor, state, draft, deliveries));
      },
      grow: async () => {
        const mayGrow = () => room > 0 && pipeline.isCommitting && !this.leaving.signal.aborted;
        while (mayGrow() && this.intake.isEmpty) await this.work.wait();
        if (!mayGrow()) return false;
        const more = this.take(room);
        room -= weightOf(more);
        for (const entry of more) draft.include(entry);
        return true;
      },
      finish: async () => {
        result = draft.finish((await state.flush(draft)).concat(others));
        for (const checkpoint of result.transaction.checkpoints) {
          checkpoint.publishedBelow = this.publisher.publishedBelow(checkpoint);
          this.checkpoints.set(checkpoint.partition, checkpoint);
        }
        return result.transaction;
      },
      approve: () => state.approve?.(),
      close: (outcome) => {
        const commit = outcome.then((bytes) => {
          if (result) this.committed(draft, result, bytes, arrivedAt);
        });
        commit.catch(this.stepFailed);
        pipeline.begin(result?.transaction.writes ?? [], commit).then(this.work.ring, () => {});
        // A step that was not finished has failed, and the next must not begin before the task knows.
        if (result) endTurn();
        else void commit.catch(endTurn);
      },
    };
  }

  private readonly stepFailed = (error: unknown): void => {
    if (this.leaving.signal.aborted) return;
    if (!(error instanceof RuleFailed || error instanceof Conflict)) this.context.stepSize.failed();
    this.fail(error);
  };

  private committed(draft: StepDraft<Message>, { transaction, records }: Finished, bytes: number, since: number) {
    const { processor, neighbours, membership, feed, stepSize, onStep } = this.context;
    const { envelopes, partitions, reported, messages } = draft;
    const latencyMs = performance.now() - since;
    stepSize.succeeded();
    const goOn = this.state.committed?.();
    this.timers.noteCommitted(transaction.writes);
    const onLogged = () => {
      goOn?.();
      const delivered = envelopes.filter((envelope) => neighbours.get(envelope.to)?.receive(envelope));
      return delivered.length === envelopes.length && !records.some(({ topic }) => isAnswer(topic));
    };
    this.publisher.add({ entries: transaction.outbox, records, bytes, onLogged });
    const input = feed.topicOf('input');
    for (const checkpoint of transaction.checkpoints) {
      membership.reportProgress(processor.name, checkpoint.partition, checkpoint.inbox.offset);
      if (input) membership.reportProgress(input, checkpoint.partition, checkpoint.input.offset);
    }
    onStep({ processor: processor.name, partitions, reported, envelopes: messages, latencyMs });
  }
}

const weightOf = (entries: Entry<unknown>[]) => sumOf(entries, ({ weight }) => weight);
