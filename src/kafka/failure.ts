import { messageOf } from '../errors.js';
import { createErrorFromCode } from './kafkajs.js';

/**
 * Whether trying again can help. A `failover` passes once the cluster has replaced a broker. What is `doubtful`, such
 * as a topic that a broker has not heard of or a cluster that does not answer at all, is worth a moment only.
 */
export type Outlook = 'failover' | 'doubtful' | 'final';

/** Any failure to use Kafka. It names the broker. */
export class KafkaFailure extends Error {
  override readonly name = 'KafkaFailure';
  /** kafkajs's name for the broker's error code. */
  readonly type: string | null;
  readonly outlook: Outlook;

  constructor(
    readonly address: string,
    override readonly cause: unknown,
    outlook?: Outlook,
  ) {
    super(`Cannot use Kafka at ${address}: ${messageOf(cause)}`);
    const { type = null, retriable = true } = cause as { type?: string; retriable?: boolean };
    this.type = type;
    this.outlook = outlook ?? (retriable ? 'failover' : 'final');
  }
}

/** A broker's error code, about a topic or one of its partitions, with the broker's own words if it had any. */
export function refusal(address: string, code: number, about: string, words?: string | null, outlook?: Outlook) {
  const error = createErrorFromCode(code);
  error.message = `${about}: ${words || error.message}`;
  return new KafkaFailure(address, error, outlook);
}

export function isRefusal(error: unknown, ...types: string[]): error is KafkaFailure {
  return error instanceof KafkaFailure && types.includes(error.type ?? '');
}
