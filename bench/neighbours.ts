// What reserving pays for callers who only follow events or read stock. It times 32 one-book orders at 4 a second, alone
// and beside each crowd. The stock reads are of a book with 5,000 holds.
import { Agent } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
import { range, required } from '../src/collections.js';
import { note, withPipeline } from './arena.js';
import { pace, saturate } from './drive.js';
import { call, oneBook, urlOf } from './entrances.js';
import { peakMegabytes } from './processes.js';
import { ratiosOf, spreadOf } from './statistics.js';
import { zipf } from './workloads.js';

const [FOLLOWERS, READS_PER_SECOND, HOLDS] = [1_000, 500, 5_000];
const [ORDERS_PER_SECOND, SAMPLES] = [4, 32];

export function measureNeighbours(stack: Stack, rounds: number) {
  return withPipeline(stack, 1, async (pipeline) => {
    const { copies, requests } = oneBook('neighbours', 3 * rounds * SAMPLES);
    const popular = zipf('popular', HOLDS, { books: [1, 1] });
    const [first] = popular.copies();
    const book = required(first, 'copy');
    await pipeline.load([...copies(), ...range(HOLDS).map((index) => ({ ...book, sn: `held-${index}` }))]);
    const holding = popular.requests.map((it) => ({ ...it, lines: [{ isbn: book.isbn, quantity: 1 }] }));
    await saturate(pipeline, holding, 20);
    const [url, pid] = [await urlOf(pipeline), required(pipeline.workers[0]?.pid, 'worker')];

    /** The p50 of reserving while each of these callers goes on and on. */
    async function beside(count: number, step: (agent: Agent, index: number) => Promise<unknown>): Promise<number> {
      const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
      let isOver = false;
      const calling = range(count).map(async (index) => {
        while (!isOver) await step(agent, index).catch((error: Error) => isOver || Promise.reject(error));
      });
      await delay(count > 0 ? 1_000 : 0);
      const light = { requestsPerSecond: ORDERS_PER_SECOND, concurrency: Infinity };
      const { p50 } = await pace(pipeline, requests.splice(0, SAMPLES), light);
      isOver = true;
      agent.destroy();
      await Promise.all(calling);
      return p50;
    }

    const [quiet, followed, read]: [number[], number[], number[]] = [[], [], []];
    const before = peakMegabytes(pid);
    for (const round of range(rounds)) {
      quiet.push(await beside(0, () => Promise.resolve()));
      const cursors: (string | undefined)[] = [];
      const follow = async (agent: Agent, index: number) =>
        (cursors[index] = (
          await call(`${url}/v1/events?wait=30s&from=${cursors[index] ?? 'now'}`, null, agent)
        ).cursor);
      followed.push(await beside(FOLLOWERS, follow));
      const turns = range(READS_PER_SECOND).map((index) => performance.now() + (1_000 * index) / READS_PER_SECOND);
      const readStock = async (agent: Agent, index: number) => {
        await delay(Math.max(0, turns[index]! - performance.now()));
        turns[index]! += 1_000;
        await call(`${url}/v1/stock?isbn=${book.isbn}`, null, agent);
      };
      read.push(await beside(READS_PER_SECOND, readStock));
      note(`neighbours, round ${round + 1}: p50 ${[quiet, followed, read].map((it) => it.at(-1)).join(', ')} ms`);
    }
    return {
      quietP50Ms: spreadOf(quiet),
      withFollowers: ratiosOf(followed, quiet),
      withStockReads: ratiosOf(read, quiet),
      peakGrowthMegabytes: peakMegabytes(pid) - before,
    };
  });
}
