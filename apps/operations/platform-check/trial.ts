// The orders of one check, and patient calls about them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Operation } from '../../../src/platform/answers.js';
import type { NewOrder, Platform, PlatformAnswer, PlatformOrder } from '../../../src/platform/platform.js';

const TRIES = 3;
const PAUSE_MS = 250;

export interface TrialOptions {
  copy: { isbn: string; sn: string; warehouse: string };
  /** How long a cancel may stay undecided. */
  patienceMs: number;
  /** How long the warehouse has to ship an order, or null if none is to ship. */
  shipWithinMs: number | null;
  shopEans?: boolean;
  tell: (line: string) => void;
}

export class Broken extends Error {}
export class NotTried extends Error {}

export type Answer = Exclude<PlatformAnswer, { outcome: 'unknown' }>;

export class Trial {
  readonly beganAt = Date.now();
  /** The orders that the platform has accepted, oldest first, as it first described them. */
  readonly accepted: PlatformOrder[] = [];
  /** Where the feed stood before the first order. */
  cursor: string | null = null;
  private readonly sent = new Set<string>();

  constructor(
    readonly platform: Platform,
    readonly options: TrialOptions,
  ) {}

  /** Shaped like the id of another deployment's package, which an audit passes over. */
  packageId(number: number): string {
    return `PKG-check-${this.beganAt}-${number}`;
  }

  orderFor(packageId: string): NewOrder {
    const { isbn, sn, warehouse } = this.options.copy;
    const address = {
      recipient: 'Platform check (a test order)',
      line1: '1 Example Street',
      line2: null,
      district: null,
      city: 'Sample Town',
      region: null,
      postalCode: null,
      country: null,
      phone: null,
    };
    const items = [{ sn, isbn, requestId: 'platform-check', attempt: 2 }];
    return { packageId, warehouse, businessType: 'purchase', address, shipping: null, items };
  }

  /** An unknown outcome is within the contract, but not every time. */
  async ask(operation: Operation, packageId: string): Promise<Answer> {
    if (operation === 'create') this.sent.add(packageId);
    for (let tries = 1; ; tries++) {
      const { platform } = this;
      const answer = await (operation === 'create'
        ? platform.create(this.orderFor(packageId))
        : platform[operation](packageId));
      if (answer.outcome !== 'unknown') return answer;
      if (tries === TRIES) throw new Broken(`A ${operation} failed ${TRIES} times: ${answer.cause}`);
      await sleep(Math.min(Math.max(answer.retryAfterMs ?? 0, PAUSE_MS), this.options.patienceMs));
    }
  }

  /** Asks again while the answer is an open order, for so long at most. */
  async askWhileOpen(operation: Operation, packageId: string, milliseconds: number): Promise<Answer> {
    const deadline = Date.now() + milliseconds;
    for (;;) {
      const answer = await this.ask(operation, packageId);
      if (statusOf(answer) !== 'open' || Date.now() >= deadline) return answer;
      await sleep(PAUSE_MS);
    }
  }

  async clearUp(): Promise<void> {
    for (const packageId of this.sent) {
      const found = await this.platform.query(packageId);
      if (found.outcome === 'not-found' || (found.outcome === 'order' && found.order.status !== 'open')) continue;
      if (statusOf(await this.platform.cancel(packageId)) === 'cancelled') continue;
      this.options.tell(`The order for ${packageId} may still be open. Cancel it on the platform.`);
    }
  }
}

export function statusOf(answer: PlatformAnswer): PlatformOrder['status'] | null {
  return answer.outcome === 'order' ? answer.order.status : null;
}
