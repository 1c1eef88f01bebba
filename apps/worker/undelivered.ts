// What has been read for a subscriber and not taken yet. A message that fails holds up only those with its key.
import pLimit from 'p-limit';
import type { Position } from '../../src/engine/ports.js';
import { messageOf } from '../../src/errors.js';
import type { Message } from './webhook.js';

const AT_ONCE = 8;
const MOST_WAITING = 2_000;
const BACKOFF_MS = { least: 100, most: 60_000 };

const backoff = (failures: number) => Math.min(BACKOFF_MS.least * 2 ** (failures - 1), BACKOFF_MS.most);

interface Page {
  /** Where it began. */
  from: Position[];
  left: number;
}

interface Queue {
  waiting: { message: Message; page: Page }[];
  /** Of its first message. */
  failure: { count: number; since: number; cause: string; nextTry: number } | null;
}

export class Undelivered {
  private readonly queues = new Map<string, Queue>();
  /** Those with messages left, oldest first. */
  private readonly pages = new Set<Page>();
  private size = 0;
  /** How many rounds in a row the subscriber has seemed to be down, and when the next may be. */
  private outage = { rounds: 0, until: 0 };

  constructor(private readonly post: (message: Message) => Promise<void>) {}

  get isFull(): boolean {
    return this.size >= MOST_WAITING;
  }

  /** All before this has been taken. Null when everything has. */
  get oldest(): Position[] | null {
    const [page] = this.pages;
    return page?.from ?? null;
  }

  /** The failure that has lasted longest. */
  get failing(): { since: number; cause: string } | null {
    const all = [...this.queues].flatMap(([key, { failure }]) => (failure ? { key, ...failure } : []));
    const [first] = all.sort((one, other) => one.since - other.since);
    return first ? { since: first.since, cause: `${first.cause}, for ${first.key}` } : null;
  }

  add(from: Position[], messages: Message[]): void {
    const page = { from, left: messages.length };
    for (const message of messages) {
      const queue = this.queues.get(message.key) ?? { waiting: [], failure: null };
      queue.waiting.push({ message, page });
      this.queues.set(message.key, queue);
      this.pages.add(page);
      this.size++;
    }
  }

  /** Sends each queue that is due up to its first failure. It ends early when the subscriber seems to be down. */
  async deliver(signal: AbortSignal): Promise<void> {
    const now = Date.now();
    if (now < this.outage.until) return;
    const due = [...this.queues].filter(([, { failure }]) => (failure?.nextTry ?? 0) <= now);
    // Those that it refuses must not pass for an outage before the others have been tried.
    due.sort(([, one], [, other]) => (one.failure?.count ?? 0) - (other.failure?.count ?? 0));
    let [delivered, failuresInARow] = [0, 0];
    const limit = pLimit(AT_ONCE);
    const drain = async (key: string, queue: Queue) => {
      while (queue.waiting[0] && failuresInARow < AT_ONCE && !signal.aborted) {
        if (!(await this.sendFirst(queue))) return void failuresInARow++;
        [delivered, failuresInARow] = [delivered + 1, 0];
      }
      if (queue.waiting.length === 0) this.queues.delete(key);
    };
    await Promise.all(due.map(([key, queue]) => limit(drain, key, queue)));
    const rounds = delivered === 0 && failuresInARow >= AT_ONCE ? this.outage.rounds + 1 : 0;
    if (rounds > 0 || delivered > 0) this.outage = { rounds, until: rounds > 0 ? Date.now() + backoff(rounds) : 0 };
  }

  private async sendFirst(queue: Queue): Promise<boolean> {
    const { message, page } = queue.waiting[0] as Queue['waiting'][number];
    try {
      await this.post(message);
    } catch (error) {
      const { count = 0, since = Date.now() } = queue.failure ?? {};
      queue.failure = { count: count + 1, since, cause: messageOf(error), nextTry: Date.now() + backoff(count + 1) };
      return false;
    }
    queue.failure = null;
    queue.waiting.shift();
    this.size--;
    if (--page.left === 0) this.pages.delete(page);
    return true;
  }
}
