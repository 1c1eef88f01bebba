import type { TopicValues } from '../../../src/contract/topics.js';
import type { Gateway } from '../../../src/kafka/gateway.js';

/** The topics that are kept for ever. */
export type LogTopic = 'log' | 'outcomes';

export interface LogOptions {
  /** Only rows at or after this time. */
  since?: number;
  /** Only rows before this time. A row is published later than that, so the topic is still read to its end. */
  until?: number;
  /** Goes on with new rows until the signal is aborted. */
  follow?: boolean;
  signal?: AbortSignal;
}

/**
 * The rows of such a topic, each once, and each key's in order. A partition has one writer, which publishes in the
 * order of `sequence`. So a row that does not raise its partition's highest is a repeat, and that is all to remember.
 */
export async function* readLog<Topic extends LogTopic>(
  gateway: Gateway,
  topic: Topic,
  options: LogOptions = {},
): AsyncGenerator<TopicValues[Topic][]> {
  const { since, until = Infinity, follow = false, signal } = options;
  const tail = await gateway.tail(topic, { from: since ?? 'start', follow });
  const close = () => void tail.close();
  if (signal?.aborted) close();
  signal?.addEventListener('abort', close);
  const highest = new Map<number, number>();
  try {
    for await (const { partition, values } of tail) {
      const rows = values.filter((row: TopicValues[LogTopic]) => {
        const [sequence, at] = [row.sequence, 'at' in row ? row.at : row.endedAt];
        if (sequence <= (highest.get(partition) ?? 0)) return false;
        highest.set(partition, sequence);
        return at >= (since ?? 0) && at < until;
      });
      if (rows.length > 0) yield rows;
    }
  } finally {
    signal?.removeEventListener('abort', close);
  }
}
