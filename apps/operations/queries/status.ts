// The state of a whole deployment, read from its servers, so that it is the same whichever process asks.
import { countFlags } from '../../../processors/dispatch/index.js';
import { findQuarantined } from '../../../processors/matching/index.js';
import {
  countRequests,
  findLongPauses,
  findObstructed,
  findWaitingCancels,
} from '../../../processors/requests/index.js';
import { sumOf } from '../../../src/collections.js';
import {
  DECLARED,
  groupName,
  INPUT_OF,
  PROCESSORS,
  type ProcessorName,
  type Topic,
} from '../../../src/contract/topics.js';
import { TimedOut, within } from '../../../src/deadline.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { messageOf } from '../../../src/errors.js';
import { membersOf } from '../../../src/kafka/admin.js';
import { findLayout } from '../../../src/mongo/layout.js';
import { iso } from '../../../src/time.js';
import { lastReport } from '../audit/report.js';
import { FOLLOWED, readFollowers } from './cursors.js';
import { countDeadLetters } from './dead-letters.js';
import { cached, shared } from './freshness.js';
import { readPlatforms } from './platform-health.js';
import { findStuck } from './stuck.js';

const STUCK_SHOWN = 5;

export interface ProcessorStatus {
  name: ProcessorName;
  /** Records in its inbox and its public input that it has not committed. Null while Kafka is away. */
  lag: number | null;
  /** Members of its consumer group. Null while Kafka is away. */
  workers: number | null;
  /** Messages that it has committed, chained ones too. The difference of two readings is its flow. */
  handled: number;
  /** Outbox entries: committed, and not yet known to be in Kafka. */
  unpublished: number;
}

export type Status = Awaited<ReturnType<ReturnType<typeof statusReader>>>;

/** The counts that cost more as the data grows are reused for `reuseMs` or longer. Rejects when MongoDB is away. */
export function statusReader(deployment: Deployment, { reuseMs = 1_000, kafkaPatienceMs = 4_000 } = {}) {
  const ends = shared(() => readEnds(deployment));
  const workers = shared(() => countWorkers(deployment));
  const counts = cached(reuseMs, () => countRequests(deployment.db));
  const waiting = cached(reuseMs, () => readWaiting(deployment));

  async function askKafka() {
    try {
      return { kafka: await within(kafkaPatienceMs, () => Promise.all([ends(), workers()])), kafkaProblem: null };
    } catch (error) {
      const cause = error instanceof TimedOut ? `no answer in ${kafkaPatienceMs / 1000} s` : messageOf(error);
      return {
        kafka: null,
        kafkaProblem: cause.includes('Kafka')
          ? cause
          : `Cannot use Kafka at ${deployment.config.kafka.brokers.join()}: ${cause}`,
      };
    }
  }

  async function readProcessors() {
    const { kafka, kafkaProblem } = await askKafka();
    const checkpoints = await deployment.db
      .collection<Checkpoint>('checkpoints')
      .find({}, { projection: { processor: 1, partition: 1, inbox: 1, input: 1, handled: 1 }, hint: '_id_' })
      .toArray();
    const at = new Date().toISOString();
    const processors = PROCESSORS.map(async (name): Promise<ProcessorStatus> => {
      const own = checkpoints.filter(({ processor }) => processor === name);
      return {
        name,
        lag: kafka && lagOf(name, own, kafka[0]),
        workers: kafka && (kafka[1].get(name) ?? 0),
        handled: sumOf(own, ({ handled = 0 }) => handled),
        unpublished: await countUnpublished(deployment, name),
      };
    });
    const followers = await readFollowers(deployment, kafka?.[0] ?? null);
    return { at, kafkaProblem, processors: await Promise.all(processors), ...followers };
  }

  return shared(async () => {
    const [flow, requests, attention, platforms] = await Promise.all([
      readProcessors(),
      counts(),
      waiting(),
      readPlatforms(deployment),
    ]);
    const { config, layout } = deployment;
    return {
      namespace: config.namespace,
      partitions: layout.partitions,
      ...flow,
      requests,
      ...platforms,
      ...attention,
    };
  });
}

type Ends = Map<Topic, Map<number, number>>;

async function readEnds({ gateway, topics }: Deployment): Promise<Ends> {
  const read = PROCESSORS.flatMap<Topic>((name) => [name, INPUT_OF[name] ?? []].flat()).concat(FOLLOWED);
  return new Map(
    await Promise.all(read.map(async (topic) => [topic, await gateway.offsets(topics[topic], 'end')] as const)),
  );
}

/** It goes by Kafka's partitions, so that records in one that was added, and that nobody reads, count too. */
function lagOf(name: ProcessorName, checkpoints: Checkpoint[], ends: Ends): number {
  const behind = (topic: Topic | null, source: 'inbox' | 'input') =>
    sumOf((topic && ends.get(topic)) ?? [], ([partition, end]) => {
      const checkpoint = checkpoints.find((other) => other.partition === partition);
      // The checkpoints were read after the ends, and may have passed them.
      return Math.max(0, end - (checkpoint?.[source].offset ?? 0));
    });
  return behind(name, 'inbox') + behind(INPUT_OF[name], 'input');
}

async function countWorkers({ gateway, config }: Deployment): Promise<Map<ProcessorName, number>> {
  const count = async (name: ProcessorName) =>
    [name, (await membersOf(gateway.kafka, groupName(config.namespace, name))).length] as const;
  return new Map(await Promise.all(PROCESSORS.map(count)));
}

function countUnpublished({ db }: Deployment, name: ProcessorName): Promise<number> {
  // ";" is the character after ":".
  return db.collection<{ _id: string }>('outbox').countDocuments({ _id: { $gt: `${name}:`, $lt: `${name};` } });
}

async function readWaiting(deployment: Deployment) {
  const [stuck, obstructed, longPaused, waitingCancels, deadLetters, flags, quarantine, report, layout] =
    await Promise.all([
      findStuck(deployment, STUCK_SHOWN),
      findObstructed(deployment, STUCK_SHOWN),
      findLongPauses(deployment, STUCK_SHOWN),
      findWaitingCancels(deployment, STUCK_SHOWN),
      countDeadLetters(deployment.db),
      countFlags(deployment.db),
      findQuarantined(deployment.db, 1),
      lastReport(deployment.db),
      findLayout(deployment.db),
    ]);
  const audit = report && { at: report.startedAt, findings: report.mismatches + report.stuck };
  const backup = layout?.backedUpAt === undefined ? null : backupFrom(layout.backedUpAt);
  return {
    stuck,
    obstructed,
    longPaused,
    waitingCancels,
    deadLetters,
    flags,
    quarantined: quarantine.count,
    audit,
    backup,
  };
}

/** It is old from half the time for which the changelog keeps what followed it. */
function backupFrom(at: number) {
  const keptMs = Number(DECLARED.topics.changelog.config['retention.ms']);
  return { at: iso(at), recoverableUntil: iso(at + keptMs), isOld: Date.now() > at + keptMs / 2 };
}
