import { messageOf } from '../../src/errors.js';
import { parseCallback } from '../../src/input/callback.js';
import type { Platform, PlatformAnswer } from '../../src/platform/platform.js';
import { Documents } from '../../src/engine/documents.js';
import type { Write } from '../../src/engine/ports.js';
import type { Delivery, Due, Owner, OwnerContext, Processor, Step } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import type { CallPolicy } from './rules/calls.js';
import { isClosed, orderFor, snsOf, type CallKind, type Package } from './package.js';
import { decide, packageIdOf, type DispatchMessage } from './rules/decide.js';

/** In copies: some tens of megabytes. */
const CACHE_WEIGHT = 100_000;

export interface DispatchSettings extends CallPolicy {
  /** The most calls that one worker has in flight. */
  concurrency: number;
}

export function dispatchProcessor(platform: Platform, settings: DispatchSettings): Processor<DispatchMessage> {
  // Calls outlive the owner that started them, so they are counted here.
  const slots: Slots = { taken: 0, onFree: () => {} };
  return {
    name: 'dispatch',
    admission: {
      admit(value, recordKey) {
        const message = parseCallback(value);
        checkRecordKey(recordKey, 'packageId', (key) => key === message.packageId);
        return { key: message.packageId, message };
      },
    },
    timers: 'packages',
    weigh: (message) => (message.kind === 'Sealed' ? snsOf(message.parts).length : 10),
    own: (context) => new Dispatcher(context, platform, settings, slots),
  };
}

interface Slots {
  taken: number;
  onFree: () => void;
}

/** Calls the platform between steps, never inside one, so that a slow platform holds up nothing else. */
class Dispatcher implements Owner<DispatchMessage> {
  private readonly packages: Documents<Package>;
  private calls: { kind: CallKind; parcel: Package }[] = [];

  constructor(
    private readonly context: OwnerContext<DispatchMessage>,
    private readonly platform: Platform,
    private readonly settings: DispatchSettings,
    private readonly slots: Slots,
  ) {
    slots.onFree = context.wake;
    this.packages = new Documents('packages', context.state, {
      maxWeight: CACHE_WEIGHT,
      weigh: (parcel) => (isClosed(parcel) ? 0 : 20 + 2 * snsOf(parcel.parts).length),
    });
  }

  timerCapacity(): number {
    return this.settings.concurrency - this.slots.taken;
  }

  async decide(deliveries: Delivery<DispatchMessage | Due>[], step: Step): Promise<Write[]> {
    await this.packages.load(deliveries.map(({ message }) => packageIdOf(message)));
    const flagged: Write[] = [];
    for (const { partition, message } of deliveries) {
      const id = packageIdOf(message);
      const before = this.packages.get(id);
      const { parcel, out, flags, call } = decide(before, message, { now: step.now, partition, policy: this.settings });
      if (parcel !== before) this.packages.set(id, parcel);
      if (parcel && call) this.calls.push({ kind: call, parcel });
      for (const document of flags) flagged.push({ kind: 'ensure', collection: 'flags', document });
      for (const outgoing of out) step.send(partition, outgoing);
    }
    return this.packages.writes().concat(flagged);
  }

  committed(): void {
    this.packages.committed();
    for (const { kind, parcel } of this.calls.splice(0)) void this.call(kind, parcel);
  }

  abandoned(): void {
    this.packages.abandoned();
    this.calls = [];
  }

  private async call(kind: CallKind, parcel: Package): Promise<void> {
    const { _id: packageId, partition, calls: call, failures } = parcel;
    this.slots.taken++;
    const calling = kind === 'create' ? this.platform.create(orderFor(parcel)) : this.platform[kind](packageId);
    const answer = await calling.catch((error: unknown): PlatformAnswer => ({
      outcome: 'unknown',
      cause: messageOf(error),
      retryAfterMs: null,
    }));
    this.slots.taken--;
    if (answer.outcome === 'unknown' && failures === 0) {
      this.context.logger.warn({ packageId, call: kind, cause: answer.cause }, 'A platform call failed; trying again');
    }
    this.context.tell({ partition, message: { kind: 'Answered', packageId, call, answer } });
    this.slots.onFree();
  }
}
