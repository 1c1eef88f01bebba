import { groupBy } from '../../src/collections.js';
import type { StockHint } from '../../src/contract/types.js';
import type { Delivery, Due, Processor, StateStore } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { parseCallback } from '../../src/input/callback.js';
import { PlatformGate, type CallWatcher } from '../../src/platform/gate.js';
import type { Platform } from '../../src/platform/platform.js';
import { Dispatcher, type Sources } from './dispatcher.js';
import { FeedReader, type FeedOptions } from './feed-reader.js';
import { snsOf, type Package } from './package.js';
import type { CallPolicy } from './rules/calls.js';
import { decide, type PackageMessage } from './rules/decide.js';
import { onPaged, type Feed, type FeedSettings, type Paged } from './rules/feed.js';

export interface Connection {
  platform: Platform;
  watcher?: CallWatcher;
}

export interface DispatchSettings extends CallPolicy, FeedSettings, FeedOptions {
  /** The most calls that one worker has in flight to one platform. */
  concurrency: number;
}

type DispatchMessage = PackageMessage | Paged | StockHint;
type State = Package | Feed | null;

const isOfFeed = (message: DispatchMessage | Due) => message.kind === 'Paged' || message.kind === 'StockHint';

/** `connections` has the platforms by name. */
export function dispatchProcessor(
  connections: ReadonlyMap<string, Connection>,
  settings: DispatchSettings,
  sources: Sources,
): Processor<State, DispatchMessage> {
  // Calls outlive the owner that started them, and so does an outage.
  const gates = new Map<string, PlatformGate>();
  return {
    name: 'dispatch',
    admission: {
      admit(value, recordKey) {
        const message = parseCallback(value);
        if (message.kind === 'StockHint') return { key: message.platform, message };
        checkRecordKey(recordKey, 'packageId', (key) => key === message.packageId);
        return { key: message.packageId, message };
      },
    },
    timers: 'packages',
    lanesBy: 'platform',
    weigh(message) {
      if (message.kind === 'Sealed') return snsOf(message.parts).length;
      return 10 + ('movements' in message ? message.movements.length : 0);
    },
    subjectOf: (message) => (isOfFeed(message) ? message.platform : message.packageId),
    decide(state, message, context) {
      if (message.kind === 'StockHint') return { state, out: [] };
      if (message.kind === 'Paged') return onPaged(message, context.now, settings);
      return decide(state as Package | null, message, context, settings);
    },
    open(context) {
      const { concurrency } = settings;
      for (const [name, { platform, watcher }] of gates.size === 0 ? connections : []) {
        const logger = context.logger.child({ platform: name });
        gates.set(name, new PlatformGate(platform, { concurrency, clock: context.clock, logger, watcher }));
      }
      return both(
        new Dispatcher(context, gates, settings.platforms, sources),
        new FeedReader(context, connections, settings),
      );
    },
  };
}

function both(packages: Dispatcher, feeds: FeedReader): StateStore<State, DispatchMessage> {
  const storeOf = ({ message }: Delivery<DispatchMessage | Due>) =>
    (isOfFeed(message) ? feeds : packages) as StateStore<State, DispatchMessage>;
  return {
    async load(deliveries) {
      await Promise.all(Array.from(groupBy(deliveries, storeOf), ([store, some]) => store.load(some)));
    },
    get: (delivery) => storeOf(delivery).get(delivery),
    set: (delivery, state) => storeOf(delivery).set(delivery, state),
    flush: () => [...packages.flush(), ...feeds.flush()],
    committed() {
      feeds.committed();
      return packages.committed();
    },
    timerCapacity: (lane) => packages.timerCapacity(lane),
    end() {
      packages.end();
      feeds.end();
    },
  };
}
