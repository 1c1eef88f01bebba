import { setMaxListeners } from 'node:events';
import { TimedOut, within } from '../deadline.js';
import { messageOf } from '../errors.js';
import { BadInput } from '../input/bad-input.js';
import { OutboundError } from './error.js';

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** The calls that a client has under way. Each ends with its timeout or with the client, and fails with an OutboundError. */
export class Calls {
  private readonly closing = new AbortController();
  private readonly running = new Set<Promise<unknown>>();
  /** How to close each subscription that is open. */
  readonly open = new Set<() => Promise<void>>();

  constructor(private readonly usualTimeoutMs: number) {
    setMaxListeners(0, this.closing.signal);
  }

  async run<Result>(work: (signal: AbortSignal) => Promise<Result>, timeoutMs = this.usualTimeoutMs): Promise<Result> {
    if (!(timeoutMs > 0)) throw new OutboundError('invalid-field', 'timeoutMs must be a number above 0');
    const tracked = async (signal: AbortSignal) => {
      const promise = work(signal);
      this.running.add(promise);
      return promise.finally(() => this.running.delete(promise));
    };
    try {
      return await within(Math.min(timeoutMs, LONGEST_TIMEOUT_MS), tracked, this.closing.signal);
    } catch (error) {
      throw explain(error);
    }
  }

  /** Waits for work that cannot be interrupted, which could otherwise open a connection after the last is closed. */
  async close(): Promise<void> {
    this.closing.abort(new OutboundError('closed', 'The client is closed.'));
    await Promise.allSettled([...this.running, ...Array.from(this.open, (close) => close())]);
  }
}

export function explain(error: unknown): OutboundError {
  if (error instanceof OutboundError) return error;
  if (error instanceof BadInput) return new OutboundError(error.reason, error.message);
  if (error instanceof TimedOut) {
    return new OutboundError(
      'timeout',
      `${error.message} What was sent may still take effect; send it again. Is \`outbound run\` going?`,
    );
  }
  return new OutboundError('unavailable', messageOf(error), { cause: error });
}
