import { within } from '../deadline.js';
import { OVERDUE_MS, problemWith } from '../engine/calls.js';
import { sleep, systemClock } from '../engine/clock.js';
import { messageOf } from '../errors.js';
import type { Mongo } from './connect.js';
import { DURABLE } from './lease.js';

const PAUSE_MS = 2_000;

/** Finds out whether a commit would succeed, which an idle processor cannot tell. Only a real write needs a majority. */
export class CommitProbe {
  problem: string | null = null;
  private readonly stopping = new AbortController();

  constructor(private readonly mongo: Mongo) {
    void this.keepWriting();
  }

  stop(): void {
    this.stopping.abort();
  }

  private async keepWriting(): Promise<void> {
    const { client, db } = this.mongo;
    const { signal } = this.stopping;
    const probes = db.collection<{ _id: string; count: number }>('probes');
    const options = { upsert: true, writeConcern: DURABLE.writeConcern };
    const write = () => probes.updateOne({ _id: 'commit' }, { $inc: { count: 1 } }, options);
    const hosts = client.options.srvHost ?? client.options.hosts.join();
    while (!signal.aborted) {
      this.problem = await within(OVERDUE_MS, write).then(
        () => null,
        (error: unknown) => problemWith('commit', `${messageOf(error)} (${hosts})`),
      );
      await sleep(systemClock, PAUSE_MS, signal);
    }
  }
}
