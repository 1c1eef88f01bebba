import { messageOf } from '../errors.js';
import type { Clock } from './ports.js';

/** A call without an answer for this long counts as failing, well before its own deadline. */
export const OVERDUE_MS = 5_000;

const SERVER_FOR = {
  commit: 'MongoDB',
  'clear the outbox': 'MongoDB',
  'log its steps': 'Kafka',
  publish: 'Kafka',
  'read its inbox': 'Kafka',
  'read its input': 'Kafka',
  'decode its inbox': 'the schema registry',
  'decode its input': 'the schema registry',
};

export type Activity = keyof typeof SERVER_FOR;

export function problemWith(activity: Activity, cause: string): string {
  return `Cannot ${activity}, waiting for ${SERVER_FOR[activity]}: ${cause}`;
}

/** How a task's calls to its servers are going. It makes one call at a time for each activity. */
export class Calls {
  private readonly startedAt = new Map<Activity, number>();
  /** Each stays until a call for that activity succeeds. */
  private readonly failures = new Map<Activity, unknown>();

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  get problem(): string | null {
    for (const [activity, error] of this.failures) return problemWith(activity, messageOf(error));
    for (const [activity, at] of this.startedAt) {
      if (this.clock.now() - at >= OVERDUE_MS) return problemWith(activity, `No answer within ${OVERDUE_MS} ms.`);
    }
    return null;
  }

  async watch<Result>(activity: Activity, call: () => Promise<Result>): Promise<Result> {
    this.startedAt.set(activity, this.clock.now());
    try {
      const result = await call();
      this.failures.delete(activity);
      return result;
    } finally {
      this.startedAt.delete(activity);
    }
  }

  failed(activity: Activity, error: unknown): void {
    this.failures.set(activity, error);
  }
}
