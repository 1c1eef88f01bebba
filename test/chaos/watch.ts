import { destinationKey } from '../../processors/requests/rules/destination.js';
import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { PROCESSORS, type ProcessorName } from '../../src/contract/topics.js';
import type { OutboundEvent, Reserve } from '../../src/contract/types.js';
import { parseCommand } from '../../src/input/command.js';
import type { Tail } from '../../src/kafka/tail.js';
import { until } from '../support/until.js';
import { FINAL } from './judge.js';
import type { Upstream } from './upstream.js';
import type { Story } from './workload.js';

/** With the load, so many probes soon pass every partition. More would be a backlog of their own. */
const QUICK_PROBES = 12;
const QUICK_INTERVAL_MS = 25;
const SLOW_INTERVAL_MS = 500;
/** Work that has not moved by then is stuck. */
const PATIENCE_MS = 120_000;
/** With no backlog, probes pass every partition within so many times their usual time. */
const PROMPT = 1.5;
const CALM_ROUNDS = 3;
/** The rest of a burst waits for timers, and not for the processor. */
const MOST = 0.9;

/**
 * Follows `outbound.events` to see where work moves. A partition has moved since some moment
 * when an event shows that it handled a request that was first sent after that moment.
 */
export class Watch {
  lastEventAt = performance.now();
  /** When each request that has been reserved was first sent. */
  private readonly reservations = new Map<string, number>();
  /** For each partition of each processor, when the newest request that it has handled was sent. */
  private readonly newest = new Map<string, number>();
  private readonly ended = new Set<string>();
  private readonly following: Promise<void>;
  private calmMs = Infinity;
  private failure: unknown = null;

  constructor(
    private readonly tail: Tail<'events'>,
    private readonly upstream: Upstream,
    private readonly partitions: number,
    private readonly signal: AbortSignal,
    private readonly isHurried = false,
  ) {
    this.following = this.follow().catch((error: unknown) => void (this.failure = error));
  }

  /** Resolves when every partition of these processors has moved. Probes make that as quick to see at any load. */
  async untilMoving(processors: readonly ProcessorName[] = PROCESSORS): Promise<void> {
    const since = performance.now();
    const all = processors.flatMap((name) => range(this.partitions).map((partition) => `${name}/${partition}`));
    const still = () => all.filter((name) => (this.newest.get(name) ?? 0) < since);
    let probing: NodeJS.Timeout | undefined;
    const probe = (count: number) => {
      this.upstream.probe();
      probing = setTimeout(probe, count < QUICK_PROBES ? QUICK_INTERVAL_MS : SLOW_INTERVAL_MS, count + 1);
    };
    probe(1);
    const isOver = () => still().length === 0 || this.failure !== null || this.signal.aborted;
    await until('work moves', isOver, PATIENCE_MS).catch(() => {});
    clearTimeout(probing);
    this.signal.throwIfAborted();
    if (this.failure !== null) throw this.failure;
    if (still().length > 0) throw new Error(`No work has moved for ${PATIENCE_MS} ms on ${still().join(', ')}.`);
  }

  async recovery(since = performance.now()): Promise<{ resumeMs: number; backlogMs: number }> {
    await this.untilMoving();
    return { resumeMs: Math.round(performance.now() - since), backlogMs: await this.untilDrained() };
  }

  /** Resolves with the time until new work passed every partition promptly again. */
  async untilDrained(): Promise<number> {
    if (this.isHurried) return NaN;
    const since = performance.now();
    for (let began = since; began - since < PATIENCE_MS; began = performance.now()) {
      await this.untilMoving();
      if (performance.now() - began < PROMPT * this.calmMs) return Math.round(performance.now() - since);
    }
    throw new Error(`The backlog has not drained in ${PATIENCE_MS} ms.`);
  }

  /** How long probes take to pass every partition under the load, with no fault: the slowest of a few rounds. */
  async measureCalm(): Promise<number> {
    const times = [];
    for (let round = 0; round <= CALM_ROUNDS; round++) {
      const since = performance.now();
      await this.untilMoving();
      times.push(performance.now() - since);
    }
    // The first round only waits for what the burst has left.
    return (this.calmMs = Math.round(Math.max(...times.slice(1))));
  }

  /** How many requests of a burst reach their end in a second. */
  async measureCapacity(): Promise<number> {
    const [since, ids] = [performance.now(), this.upstream.burst()];
    const enough = MOST * ids.length;
    await until('a burst has ended', () => ids.filter((id) => this.ended.has(id)).length >= enough, 3 * PATIENCE_MS);
    return (enough * 1_000) / (performance.now() - since);
  }

  /** How many requests were both sent and reserved between then and now. */
  reservedSince(time: number): number {
    return [...this.reservations.values()].filter((sentAt) => sentAt >= time).length;
  }

  async stop(): Promise<void> {
    await this.tail.close();
    await this.following;
  }

  private async follow(): Promise<void> {
    for await (const { values } of this.tail) {
      this.lastEventAt = performance.now();
      for (const event of values) this.see(event);
    }
  }

  private see({ requestId, type, state, lines, packages }: OutboundEvent): void {
    const { at, story } = this.upstream.begun.get(requestId)!;
    const handled = (processor: ProcessorName, key: string) => {
      const name = `${processor}/${partitionOf(key, this.partitions)}`;
      this.newest.set(name, Math.max(at, this.newest.get(name) ?? 0));
    };
    handled('requests', requestId);
    if (FINAL.includes(state)) this.ended.add(requestId);
    if (type === 'reserved') {
      this.reservations.set(requestId, at);
      for (const { isbn } of lines) handled('matching', isbn);
    } else if (type === 'packed' && hasOneDestination(story)) {
      const { businessType, address } = parseCommand(story.reserve) as Reserve;
      handled('packing', destinationKey('main', businessType, address));
    }
    for (const { packageId, orderId } of packages) if (orderId !== null) handled('dispatch', packageId);
  }
}

function hasOneDestination({ reserve, later }: Story): boolean {
  return !reserve.warehouses && later.every(({ command }) => command.command !== 'amend');
}
