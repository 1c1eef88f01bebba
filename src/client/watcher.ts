import type { StockEvent } from '../contract/types.js';
import type { OutputTopic, TopicValues } from '../contract/topics.js';
import { Bell } from '../engine/clock.js';
import { keyOf } from '../kafka/apply-stock.js';
import type { Gateway } from '../kafka/gateway.js';
import type { Tail } from '../kafka/tail.js';
import { Joiner } from './events.js';
import type { OutboundEvent } from './types.js';

/** Stands for every key. No id is empty. */
export const ANY_KEY = '';

interface Listener<Answer> {
  add(answer: Answer): void;
}

/** One call's place in a watcher. It lasts for as long as its holder keeps it. */
export interface Watch<Own> {
  keys: string[];
  listener: Own;
  /** Rings at each answer, and when the watcher fails. */
  bell: Bell;
  failure: Error | null;
}

type Place<Answer> = { keys: string[]; ref: WeakRef<Watch<Listener<Answer>>> };

/** One reader of a topic for all the calls of a client or a server, so that no answer comes before its listener. */
export class TopicWatcher<Topic extends OutputTopic, Answer> {
  private tail: Promise<Tail<Topic>> | null = null;
  /** Held weakly: a caller that drops a command without awaiting its outcome leaves nothing behind. */
  private readonly watches = new Map<string, Set<Place<Answer>['ref']>>();
  private readonly dropped = new FinalizationRegistry<Place<Answer>>((place) => this.remove(place));

  constructor(
    private readonly gateway: Gateway,
    private readonly topic: Topic,
    private readonly keyOf: (record: TopicValues[Topic]) => string,
    /** Its `add` gives an answer once it has all its records. */
    private readonly newJoiner: () => { add(record: TopicValues[Topic]): Answer | null },
  ) {}

  /** Every answer for these keys that is published after this resolves is added to the listener. */
  async watch<Own extends Listener<Answer>>(keys: string[], listener: Own): Promise<Watch<Own>> {
    await (this.tail ??= this.open());
    const watch = { keys, listener, bell: new Bell(), failure: null };
    const ref = new WeakRef(watch);
    for (const key of keys) this.watches.set(key, (this.watches.get(key) ?? new Set()).add(ref));
    this.dropped.register(watch, { keys, ref });
    return watch;
  }

  forget(watch: Watch<Listener<Answer>>): void {
    const [first = ''] = watch.keys;
    for (const ref of this.watches.get(first) ?? []) if (ref.deref() === watch) this.remove({ keys: watch.keys, ref });
  }

  async close(): Promise<void> {
    const tail = await this.tail?.catch(() => null);
    await tail?.close();
  }

  private open(): Promise<Tail<Topic>> {
    const opening = this.gateway.tail(this.topic, { from: 'end', follow: true });
    opening.then((tail) => this.read(tail)).catch((error: Error) => this.fail(error));
    return opening;
  }

  private async read(batches: Tail<Topic>): Promise<void> {
    const joiner = this.newJoiner();
    for await (const { values } of batches) {
      for (const record of values) {
        const key = this.keyOf(record);
        const answer = (this.watches.has(key) || this.watches.has(ANY_KEY)) && joiner.add(record);
        if (!answer) continue;
        for (const watch of [...this.watchesOf(key), ...this.watchesOf(ANY_KEY)]) {
          watch.listener.add(answer);
          watch.bell.ring();
        }
      }
    }
  }

  /** The next call starts afresh. Those that were being watched may have missed answers. */
  private fail(error: Error): void {
    this.tail = null;
    for (const watch of [...this.watches.keys()].flatMap((key) => this.watchesOf(key))) {
      watch.failure = error;
      watch.bell.ring();
    }
    this.watches.clear();
  }

  private remove({ keys, ref }: Place<Answer>): void {
    for (const key of keys) {
      const refs = this.watches.get(key);
      if (refs?.delete(ref) && refs.size === 0) this.watches.delete(key);
    }
  }

  private watchesOf(key: string): Watch<Listener<Answer>>[] {
    return [...(this.watches.get(key) ?? [])].flatMap((ref) => ref.deref() ?? []);
  }
}

/** Its keys are request ids. */
export class Watcher extends TopicWatcher<'events', OutboundEvent> {
  constructor(gateway: Gateway) {
    super(
      gateway,
      'events',
      ({ requestId }) => requestId,
      () => new Joiner(),
    );
  }
}

export class StockWatcher extends TopicWatcher<'stockEvents', StockEvent> {
  constructor(gateway: Gateway) {
    super(gateway, 'stockEvents', keyOf, () => ({ add: (event) => event }));
  }
}
