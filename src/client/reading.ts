// Reads outbound.events from chosen offsets.
import type { Gateway } from '../kafka/gateway.js';
import { Tail } from '../kafka/tail.js';
import { isAboutState, Joiner, rankOf } from './events.js';
import type { OutboundEvent, RequestStatus } from './types.js';

/** By partition. */
export type Offsets = ReadonlyMap<number, number>;

/** Without `ends`, it follows the topic. */
export async function tailEvents(gateway: Gateway, starts: Offsets, ends: Offsets | null): Promise<Tail<'events'>> {
  const { kafka, names, registry } = gateway;
  const codec = await registry.codecFor([], names);
  return new Tail(kafka, 'events', names.events, codec, new Map(starts), ends && new Map(ends));
}

/** Passes on each whole event between the offsets, repeats included. */
export async function scan(
  tail: Tail<'events'>,
  joiner: Joiner,
  onEvent: (event: OutboundEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  signal.addEventListener('abort', () => void tail.close());
  for await (const { values } of tail) {
    for (const record of values) {
      const event = joiner.add(record);
      if (event) onEvent(event);
    }
  }
  signal.throwIfAborted();
}

/** The events of a request that the topic still holds, oldest first and each once. */
export async function historyOf(gateway: Gateway, requestId: string, signal: AbortSignal): Promise<OutboundEvent[]> {
  const starts = await gateway.offsets(gateway.names.events, 'start');
  const ends = await gateway.offsets(gateway.names.events, 'end');
  const events = new Map<number, OutboundEvent>();
  const keep = (event: OutboundEvent) => {
    if (event.requestId === requestId && event.version > 0 && !events.has(rankOf(event)))
      events.set(rankOf(event), event);
  };
  // Every partition, since a repartition leaves a request's earlier events where they were.
  await scan(await tailEvents(gateway, starts, ends), new Joiner(), keep, signal);
  return [...events.values()].sort((one, other) => rankOf(one) - rankOf(other));
}

export function statusFrom(events: OutboundEvent[]): RequestStatus | null {
  const last = events.at(-1);
  if (!last) return null;
  const { requestId, state, attempt, version } = last;
  const steps = events.filter((event) => isAboutState(event) && event.attempt === attempt);
  const hasLetGo = state === 'cancelled' || state === 'expired';
  const lines = events.findLast((event) => event.attempt === attempt && event.lines.length > 0)?.lines ?? [];
  return {
    requestId,
    state,
    attempt,
    version,
    reason: steps.at(-1)?.reason ?? null,
    paused: steps.at(-1)?.paused ?? null,
    lines: hasLetGo ? lines.map((line) => ({ ...line, sns: [], grades: [] })) : lines,
    packages: steps.at(-1)?.packages ?? [],
    events,
  };
}
