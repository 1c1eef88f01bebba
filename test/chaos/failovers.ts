// The faults of a replicated stack. Work must go on while the server is still away.
import { BROKERS, MEMBERS, type ServerName } from '../../local/stack/stack.js';
import { withAdmin } from '../support/kafka-admin.js';
import { until } from '../support/until.js';
import type { Outcome, Scene } from './faults.js';

type Fault = (scene: Scene) => Promise<Outcome>;

const WHOLE_WITHIN_MS = 180_000;

const BLOWS = {
  kill: { strike: ({ stack }, name) => stack.kill(name), mend: ({ stack }, name) => stack.start(name) },
  hang: { strike: ({ stack }, name) => stack.hang(name), mend: ({ stack }, name) => stack.resume(name) },
  stop: { strike: ({ stack }, name) => stack.stop(name), mend: ({ stack }, name) => stack.start(name) },
};

const inTurn = (role: string, names: readonly ServerName[]) =>
  (['kill', 'hang'] as const).flatMap((blow) =>
    names.map((name, index): [string, Fault] => [
      `${blow}-${role}-${index + 1}`,
      (scene) => without(scene, name, blow),
    ]),
  );

/** Each leaves every server whole again, so that no two faults overlap. */
export const FAILOVERS: Record<string, Fault> = {
  ...Object.fromEntries([...inTurn('broker', BROKERS), ...inTurn('member', MEMBERS)]),

  // Each member in its turn may happen to be a secondary.
  'kill-primary': async (scene) => without(scene, await primaryOf(scene), 'kill'),
  'hang-primary': async (scene) => without(scene, await primaryOf(scene), 'hang'),

  async 'step-down'(scene) {
    const before = await primaryOf(scene);
    const outcome = await timed(scene, () => scene.mongo.db('admin').command({ replSetStepDown: 15 }));
    if ((await primaryOf(scene)) === before) throw new Error(`${before} is still the primary.`);
    return outcome;
  },

  async 'rolling-restart'(scene) {
    const outcomes = [];
    for (const name of BROKERS) outcomes.push(await without(scene, name, 'stop'));
    return worstOf(outcomes);
  },

  /** Every partition loses its leader's replica, and then has it copied back as its last. */
  async reassign(scene) {
    const { topicMetadata } = await scene.kafka.metadata('all');
    const move = async (replicasFor: (replicas: number[]) => number[]) => {
      const topics = topicMetadata.map(({ topic, partitionMetadata }) => ({
        topic,
        partitionAssignment: partitionMetadata.map((one) => ({
          partition: one.partitionId,
          replicas: replicasFor(one.replicas),
        })),
      }));
      const outcome = await timed(scene, () =>
        withAdmin(scene.kafka, (admin) => admin.alterPartitionReassignments({ topics })),
      );
      await untilInSync(scene, replicasFor([1, 2, 3]).length);
      return outcome;
    };
    return worstOf([await move(([, ...rest]) => rest), await move(([first, ...rest]) => [...rest, first!])]);
  },
};

async function without(scene: Scene, name: ServerName, blow: keyof typeof BLOWS): Promise<Outcome> {
  const { strike, mend } = BLOWS[blow];
  const since = performance.now();
  const outcome = await timed(scene, () => strike(scene, name));
  const reservedWhileDown = scene.watch.reservedSince(since);
  await mend(scene, name);
  const downMs = Math.round(performance.now() - since);
  await untilInSync(scene, BROKERS.length);
  return { ...outcome, downMs, reservedWhileDown };
}

/** From the start of the blow until work that was sent after its end has moved on every partition. */
async function timed({ watch }: Scene, blow: () => unknown): Promise<Outcome> {
  const since = performance.now();
  await blow();
  return watch.recovery(since);
}

function worstOf(outcomes: Outcome[]): Outcome {
  return {
    resumeMs: Math.max(...outcomes.map(({ resumeMs }) => resumeMs)),
    backlogMs: Math.max(...outcomes.map(({ backlogMs }) => backlogMs)),
  };
}

/** Also until each broker leads its share again, or its next fault would meet only a follower. */
async function untilInSync({ kafka }: Scene, count: number): Promise<void> {
  const isWhole = async () =>
    (await kafka.metadata('all')).topicMetadata
      .flatMap(({ partitionMetadata }) => partitionMetadata)
      .every(
        ({ leader, replicas, isr }) => replicas.length === count && isr.length === count && leader === replicas[0],
      );
  await until(`every partition has ${count} replicas in sync`, isWhole, WHOLE_WITHIN_MS);
}

async function primaryOf({ stack, mongo }: Scene): Promise<ServerName> {
  const { me } = await mongo.db('admin').command({ hello: 1 });
  return MEMBERS.find((name) => me.endsWith(`:${stack.ports[name]}`))!;
}
