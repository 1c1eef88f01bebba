// The end of a run: wait for the work to drain, then judge it from outside and by the audit.
import type { OrderStore } from '../../local/simulator/store.js';
import type { OutputTopic, TopicValues } from '../../src/contract/topics.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { spawnCli } from '../support/system.js';
import { until } from '../support/until.js';
import { judge, judgeNews, type Observations, type Violation } from './judge.js';
import type { Upstream } from './upstream.js';
import type { Watch } from './watch.js';
import { SCARCE_BOOKS } from './workload.js';

/** Work that is still wrong after this long without an event will not come right. */
const SILENCE_MS = 90_000;
const LULL_MS = 3_000;
/** An order or a log row can come right without an event. */
const LOOK_AGAIN_MS = 15_000;
const DRAIN_LIMIT_MS = 600_000;

interface Sources {
  gateway: Gateway;
  platform: OrderStore;
  upstream: Upstream;
  watch: Watch;
  /** The ids of the events that the subscriber got. */
  heard: Set<string>;
}

export async function judgeAtRest(
  sources: Sources,
  progress: (line: string) => void,
): Promise<{ seen: Observations; violations: Violation[] }> {
  const { upstream, watch } = sources;
  const silence = () => performance.now() - watch.lastEventAt;
  await until('upstream has sent everything', () => upstream.isDone, DRAIN_LIMIT_MS);
  for (;;) {
    await until('the events have stopped', () => silence() > LULL_MS, DRAIN_LIMIT_MS);
    const lookedAt = performance.now();
    const isLastLook = silence() > SILENCE_MS;
    const seen = await observe(sources);
    const violations = [...judge(seen), ...judgeNews(seen, await readAll(sources.gateway, 'outcomes'), sources.heard)];
    if (violations.length === 0 || isLastLook) return { seen, violations };
    progress(`${violations.length} things are not right yet, such as that ${violations[0]!.detail}`);
    await until(
      'more has happened',
      () => watch.lastEventAt > lookedAt || performance.now() - lookedAt > LOOK_AGAIN_MS,
      DRAIN_LIMIT_MS,
    );
  }
}

/** Reads the topics afresh: what was seen once and lost by a server afterwards does not count. */
async function observe({ gateway, platform, upstream }: Sources): Promise<Observations> {
  const stored = await platform.after({ createdAt: 0, packageId: '' }, Number.MAX_SAFE_INTEGER);
  return {
    commands: upstream.commands,
    copies: upstream.copies,
    scarceBooks: SCARCE_BOOKS,
    events: await readAll(gateway, 'events'),
    log: await readAll(gateway, 'log'),
    deadLetters: await readAll(gateway, 'deadLetters'),
    orders: stored.map(({ state }) => ({ ...state.order!, recipient: state.address!.recipient })),
  };
}

async function readAll<Topic extends OutputTopic>(gateway: Gateway, topic: Topic): Promise<TopicValues[Topic][]> {
  const batches = [];
  for await (const { values } of await gateway.tail(topic, { from: 'start', follow: false })) batches.push(values);
  return batches.flat();
}

export async function audit(settings: object): Promise<{ clean: boolean; output: unknown }> {
  const { code, stdout, stderr, json } = await spawnCli(['audit', '--json'], settings).finished;
  const output = stdout ? json().at(-1) : stderr.trim();
  return { clean: isCleanAudit(code, output), output };
}

/** A note says that something was not checked, which a system at rest gives no reason for. */
export function isCleanAudit(code: number, output: { notes?: string[] }): boolean {
  return code === 0 && output.notes?.length === 0;
}
