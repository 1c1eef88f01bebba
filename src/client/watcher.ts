import { Bell } from '../engine/clock.js';
import type { Gateway } from '../kafka/gateway.js';
import type { Tail } from '../kafka/tail.js';
import { Joiner } from './events.js';
import { tailEvents } from './reading.js';
import type { OutboundEvent } from './types.js';

/** Stands for every request. No id is empty. */
export const ANY_REQUEST = '';

interface Listener {
  add(event: OutboundEvent): void;
}

/** One command's place in the watcher. It lasts for as long as its holder keeps it. */
export interface Watch<Own extends Listener = Listener> {
  requestId: string;
  listener: Own;
  /** Rings at each event, and when the watcher fails. */
  bell: Bell;
  failure: Error | null;
}

/** One reader of outbound.events for all the commands of a client or a server, so that no event comes before its listener. */
export class Watcher {
  private tail: Promise<Tail<'events'>> | null = null;
  /** Held weakly: a caller that drops a command without awaiting its outcome leaves nothing behind. */
  private readonly watches = new Map<string, Set<WeakRef<Watch>>>();
  private readonly dropped = new FinalizationRegistry<{ requestId: string; ref: WeakRef<Watch> }>(
    ({ requestId, ref }) => this.remove(requestId, ref),
  );

  constructor(private readonly gateway: Gateway) {}

  /** Every event of the request that is published after this resolves is added to the listener. */
  async watch<Own extends Listener>(requestId: string, listener: Own): Promise<Watch<Own>> {
    await (this.tail ??= this.open());
    const watch = { requestId, listener, bell: new Bell(), failure: null };
    const ref = new WeakRef(watch);
    this.watches.set(requestId, (this.watches.get(requestId) ?? new Set()).add(ref));
    this.dropped.register(watch, { requestId, ref });
    return watch;
  }

  forget(watch: Watch): void {
    for (const ref of this.watches.get(watch.requestId) ?? [])
      if (ref.deref() === watch) this.remove(watch.requestId, ref);
  }

  async close(): Promise<void> {
    const tail = await this.tail?.catch(() => null);
    await tail?.close();
  }

  private open(): Promise<Tail<'events'>> {
    const { gateway } = this;
    const opening = gateway.offsets(gateway.names.events, 'end').then((ends) => tailEvents(gateway, ends, null));
    opening.then((tail) => this.read(tail)).catch((error: Error) => this.fail(error));
    return opening;
  }

  private async read(batches: Tail<'events'>): Promise<void> {
    const joiner = new Joiner();
    for await (const { values } of batches) {
      for (const record of values) {
        const event = (this.watches.has(record.requestId) || this.watches.has(ANY_REQUEST)) && joiner.add(record);
        if (!event) continue;
        for (const watch of [...this.watchesOf(event.requestId), ...this.watchesOf(ANY_REQUEST)]) {
          watch.listener.add(event);
          watch.bell.ring();
        }
      }
    }
  }

  /** The next command starts afresh. Those that were being watched may have missed events. */
  private fail(error: Error): void {
    this.tail = null;
    for (const watch of [...this.watches.keys()].flatMap((requestId) => this.watchesOf(requestId))) {
      watch.failure = error;
      watch.bell.ring();
    }
    this.watches.clear();
  }

  private remove(requestId: string, ref: WeakRef<Watch>): void {
    const refs = this.watches.get(requestId);
    if (refs?.delete(ref) && refs.size === 0) this.watches.delete(requestId);
  }

  private watchesOf(requestId: string): Watch[] {
    return [...(this.watches.get(requestId) ?? [])].flatMap((ref) => ref.deref() ?? []);
  }
}
