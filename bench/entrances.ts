// One-book orders through each entrance of the same worker: a raw producer, the typed client and HTTP.
import { once } from 'node:events';
import { Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
import { connect, type ReserveInput } from '../src/client/index.js';
import { range, required, sumOf } from '../src/collections.js';
import { inTurn, note, withPipeline } from './arena.js';
import type { Reservation } from './baselines/baseline.js';
import { pace, saturate, type Contestant } from './drive.js';
import type { Pipeline } from './pipeline.js';
import { ratiosOf, rounded, spreadOf } from './statistics.js';
import { zipf } from './workloads.js';

const ENTRANCES = ['kafka', 'client', 'http'] as const;
type Entrance = (typeof ENTRANCES)[number];

const CALLERS = 200;
const FLAT_OUT = 6_000;
const LIGHT_LOAD = 20;
const SAMPLES = 60;
const FLOOD = 5_000;
const PROBE_MS = 250;

export const oneBook = (name: string, count: number) => zipf(name, count, { books: [1, 1] });
const commandFor = (request: Reservation) => ({ ...request, businessType: 'purchase' }) as ReserveInput;
const copiesIn = ({ lines }: { lines: { sns: string[] }[] }) => sumOf(lines, ({ sns }) => sns.length);

/** Without an agent, it opens a connection of its own. */
export async function call(
  url: string,
  body: object | null,
  agent: Agent | false,
): Promise<{ lines?: { sns: string[] }[]; cursor?: string }> {
  const options = { method: body ? 'POST' : 'GET', agent, headers: { 'content-type': 'application/json' } };
  const sent = httpRequest(url, options).end(body && JSON.stringify(body));
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  const answer = (await json(response)) as object;
  if ((response.statusCode ?? 500) >= 300) throw new Error(`${url} answered ${JSON.stringify(answer)}`);
  return answer;
}

export const urlOf = async (pipeline: Pipeline) => required((await pipeline.reports())[0], 'worker').url;

export function measureEntrances(stack: Stack, rounds: number) {
  return withPipeline(stack, 1, async (pipeline) => {
    const { copies, requests } = oneBook('one', ENTRANCES.length * (rounds + 1) * (FLAT_OUT + SAMPLES));
    await pipeline.load(copies());
    const [url, agent] = [`${await urlOf(pipeline)}/v1/requests?wait=30s`, new Agent({ keepAlive: true })];
    const client = await connect({ settings: pipeline.env });
    const through = (reserve: Contestant['reserve']) => ({ reserve, processes: () => pipeline.processes() });
    const entrances = {
      kafka: pipeline,
      client: through(async (request) => copiesIn(await (await client.reserve(commandFor(request))).outcome())),
      http: through(async (request) => copiesIn({ lines: [], ...(await call(url, commandFor(request), agent)) })),
    };
    const measure = async (name: Entrance) => {
      const { copiesPerSecond, cpu } = await saturate(entrances[name], requests.splice(0, FLAT_OUT), CALLERS);
      const light = { requestsPerSecond: LIGHT_LOAD, concurrency: CALLERS };
      const { p50 } = await pace(entrances[name], requests.splice(0, SAMPLES), light);
      note(`one book, ${name}: ${JSON.stringify({ copiesPerSecond, p50, cpu })}`);
      return { rate: copiesPerSecond, p50 };
    };

    const runs: Record<Entrance, { rate: number; p50: number }[]> = { kafka: [], client: [], http: [] };
    try {
      // The first turn warms each entrance's code.
      for (const name of ENTRANCES) await measure(name);
      for (const round of range(rounds))
        for (const name of inTurn(ENTRANCES, round)) runs[name].push(await measure(name));
    } finally {
      agent.destroy();
      await client.close();
    }
    const all = (name: Entrance, figure: 'rate' | 'p50') => runs[name].map((run) => run[figure]);
    const summary = (name: Entrance) => ({ rate: spreadOf(all(name, 'rate')), p50: spreadOf(all(name, 'p50')) });
    return {
      httpLatencyVsClient: ratiosOf(all('http', 'p50'), all('client', 'p50')),
      httpVsClient: ratiosOf(all('http', 'rate'), all('client', 'rate')),
      clientVsKafka: ratiosOf(all('client', 'rate'), all('kafka', 'rate')),
      ...Object.fromEntries(ENTRANCES.map((name) => [name, summary(name)])),
    };
  });
}

/** A flash sale: so many calls at once, each on a connection of its own, until all are answered and reserved. */
export function measureFlood(stack: Stack) {
  return withPipeline(stack, 1, async (pipeline) => {
    const { copies, requests } = oneBook('flood', 4 * FLOOD);
    await pipeline.load(copies());
    const url = await urlOf(pipeline);

    async function flood(query: string, autoConfirm: boolean) {
      const startedAt = performance.now();
      const calls = requests.splice(0, FLOOD).map(async (request) => {
        const reserved = pipeline.outcomeOf(request.requestId);
        await Promise.all([
          call(`${url}/v1/requests${query}`, { ...commandFor(request), autoConfirm }, false),
          reserved,
        ]);
      });
      const finished = Promise.all(calls).then(() => performance.now());
      let healthMs = 0;
      do {
        const askedAt = performance.now();
        await call(`${url}/healthz`, null, false);
        healthMs = Math.max(healthMs, performance.now() - askedAt);
      } while (!(await Promise.race([finished, delay(PROBE_MS)])));
      const figures = { seconds: rounded(((await finished) - startedAt) / 1_000), slowestHealthMs: rounded(healthMs) };
      note(`flood${query}${autoConfirm ? ', autoConfirm' : ''}: ${JSON.stringify(figures)}`);
      return figures;
    }

    await flood('?wait=60s', false);
    const [plain, waiting] = [await flood('', false), await flood('?wait=60s', false)];
    const shipping = await flood('?wait=60s', true);
    return { plain, waiting, shipping, waitingVsPlain: rounded(waiting.seconds / plain.seconds) };
  });
}
