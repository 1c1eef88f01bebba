import type { StockEvent } from '../contract/types.js';
import type { OutboundEvent } from './types.js';

/** Every failure of the client. After `timeout`, `unavailable` or `closed`, what was sent may still take effect. */
export class OutboundError extends Error {
  override readonly name = 'OutboundError';
  /** The event that refused the command or ended its attempt. */
  readonly event: OutboundEvent | null;
  /** When stock operations were refused: the answers to all of them. */
  readonly answers: StockEvent[] | null;

  constructor(
    /** A fixed code for programs: the service's reason, an input error's, or one of the three above. */
    readonly reason: string,
    message: string,
    { event, answers, cause }: { event?: OutboundEvent; answers?: StockEvent[]; cause?: unknown } = {},
  ) {
    super(message, cause === undefined ? {} : { cause });
    this.event = event ?? null;
    this.answers = answers ?? null;
  }
}
