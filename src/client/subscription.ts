import { range } from '../collections.js';
import { invalid } from '../input/bad-input.js';
import type { Gateway } from '../kafka/gateway.js';
import { explain, type Calls } from './calls.js';
import { Joiner, LOOK_BACK, RepeatFilter } from './events.js';
import { scan, tailEvents, type Offsets } from './reading.js';
import type { SubscribeOptions, Subscription } from './types.js';

const CURSOR = /^\d{1,15}(,\d{1,15})*$/;

/** It lasts until it or the client is closed. `opening` bounds only the start. */
export async function openSubscription(
  gateway: Gateway,
  options: SubscribeOptions,
  opening: AbortSignal,
  calls: Calls,
): Promise<Subscription> {
  const firsts = await gateway.offsets(gateway.names.events, 'start');
  const places = new Map(await startOf(gateway, options, firsts));
  const joiner = new Joiner();
  const repeats = new RepeatFilter();
  const before = new Map(
    Array.from(places, ([partition, at]) => [partition, Math.max(firsts.get(partition) ?? 0, at - LOOK_BACK)]),
  );
  await scan(await tailEvents(gateway, before, places), joiner, (event) => repeats.isNews(event), opening);

  const tail = await tailEvents(gateway, places, null);
  let isOpen = true;
  const close = () => {
    isOpen = false;
    calls.open.delete(close);
    return tail.close();
  };
  calls.open.add(close);
  if (opening.aborted) await close();

  async function* events() {
    try {
      for await (const { partition, values } of tail) {
        for (const record of values) {
          if (!isOpen) return;
          // The topic is neither compacted nor written in transactions, so its offsets have no gaps.
          places.set(partition, (places.get(partition) ?? 0) + 1);
          const event = joiner.add(record);
          if (event && repeats.isNews(event)) yield event;
        }
      }
    } catch (error) {
      throw explain(error);
    } finally {
      await close();
    }
  }
  const iterator = events();
  return {
    get cursor() {
      return range(Math.max(...places.keys()) + 1)
        .map((partition) => places.get(partition) ?? 0)
        .join(',');
    },
    close,
    [Symbol.asyncIterator]: () => iterator,
  };
}

async function startOf(
  gateway: Gateway,
  { from = 'now', cursor }: SubscribeOptions,
  firsts: Offsets,
): Promise<Offsets> {
  const topic = gateway.names.events;
  if (cursor === undefined || cursor === null) {
    if (from === 'start') return firsts;
    if (from === 'now') return gateway.offsets(topic, 'end');
    if (from instanceof Date && from.getTime() >= 0) return gateway.offsets(topic, from.getTime());
    throw invalid('from', 'must be "now", "start" or a Date');
  }
  const offsets = CURSOR.test(cursor) ? cursor.split(',').map(Number) : null;
  const ends = await gateway.offsets(topic, 'end');
  if (!offsets || offsets.some((offset, partition) => offset > (ends.get(partition) ?? -1))) {
    throw invalid('cursor', `is not that of a subscription to ${topic}`);
  }
  // A partition that was added since is read from its first record ever.
  if ([...firsts].some(([partition, first]) => (offsets[partition] ?? 0) < first)) {
    throw invalid('cursor', `is older than what ${topic} keeps, so events were missed. Subscribe from "start"`);
  }
  return new Map(Array.from(firsts, ([partition, first]) => [partition, offsets[partition] ?? first]));
}
