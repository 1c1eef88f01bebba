import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { groupBy } from '../collections.js';
import type { Topic, TopicNames } from '../contract/topics.js';
import { within } from '../deadline.js';
import { messageOf } from '../errors.js';
import { Bell, sleep, systemClock } from '../engine/clock.js';
import type { Assignment, Membership } from '../engine/ports.js';
import type { Fitness } from './assignment.js';
import type { Cluster } from './cluster.js';
import { isRefusal } from './failure.js';
import { GroupMember, mustRejoin } from './group-member.js';

const HEARTBEAT_MS = 500;
/** A new broker turns the first joins away while it loads its groups, which is not worth a warning. */
const QUIET_FAILURES = 4;
/** A coordinator that hangs must not hold up a stop. */
const GOODBYE_MS = 6_000;

export interface GroupSettings {
  groupId: string;
  /** The topic whose partitions the group shares out. The owner of one also reads that number of the public input. */
  inbox: Topic;
  topics: TopicNames;
  sessionTimeoutMs: number;
  fitness?: () => Fitness;
}

/**
 * Keeps a place in a consumer group, and only that. A TopicReader reads the partitions,
 * so that neither a long step nor an outage of MongoDB can get a worker thrown out.
 * An outage of Kafka revokes nothing: if the partitions have moved meanwhile, the fence says so.
 */
export class GroupMembership implements Membership {
  private readonly member: GroupMember;
  private current: { partitions: number[]; revocation: AbortController } | null = null;
  private generationId = -1;
  private isJoined = false;
  /** As the group knows it. */
  private fitness: Fitness = 'fit';
  private confirmations = 0;
  private readonly changed = new Bell();
  private readonly closing = new AbortController();
  private readonly progress = new Map<string, { topic: string; partition: number; offset: string }>();
  private reporting: Promise<void> | null = null;
  /** Ends the rest between two heartbeats. */
  private resting = new AbortController();
  private readonly running: Promise<void>;

  constructor(
    kafka: Cluster,
    private readonly settings: GroupSettings,
    private readonly logger: Logger,
  ) {
    const { groupId, topics, inbox, sessionTimeoutMs } = settings;
    this.member = new GroupMember(kafka, groupId, topics[inbox], sessionTimeoutMs);
    this.running = this.keepJoined();
  }

  async confirm(signal: AbortSignal): Promise<Assignment | null> {
    const before = this.confirmations;
    this.resting.abort();
    signal.addEventListener('abort', this.changed.ring);
    while (!signal.aborted && (!this.current || this.confirmations === before)) await this.changed.wait();
    signal.removeEventListener('abort', this.changed.ring);
    if (signal.aborted || !this.current) return null;
    const { partitions, revocation } = this.current;
    return { partitions: partitions.toSorted((one, other) => one - other), revoked: revocation.signal };
  }

  reportProgress(topic: Topic, partition: number, offset: number): void {
    this.progress.set(`${topic}/${partition}`, {
      topic: this.settings.topics[topic],
      partition,
      offset: String(offset),
    });
  }

  /** Leaves the group, so that the others take over at once. */
  async close(): Promise<void> {
    this.closing.abort();
    this.resting.abort();
    await within(GOODBYE_MS, () => this.running).catch(() => this.revoke());
  }

  private async keepJoined(): Promise<void> {
    const { signal } = this.closing;
    for (let failures = 0; !signal.aborted;) {
      try {
        const fitness = this.settings.fitness?.() ?? 'fit';
        if (fitness !== this.fitness) Object.assign(this, { fitness, isJoined: false });
        await (this.isJoined ? this.member.heartbeat() : this.join());
        if (failures > QUIET_FAILURES) this.logger.info('Can reach the consumer group again');
        failures = 0;
        this.confirmations++;
        this.changed.ring();
        this.reporting ??= this.commitProgress().finally(() => (this.reporting = null));
      } catch (error) {
        if (mustRejoin(error)) {
          this.isJoined = false;
          if (!isRefusal(error, 'REBALANCE_IN_PROGRESS')) this.revoke();
          continue;
        }
        if (failures++ === QUIET_FAILURES) {
          this.logger.warn({ cause: messageOf(error) }, 'Cannot reach the consumer group; trying again');
        }
      }
      this.resting = new AbortController();
      if (!signal.aborted) await sleep(systemClock, HEARTBEAT_MS, this.resting.signal);
    }
    await this.reporting;
    await this.commitProgress();
    this.revoke();
    await this.member.leave();
  }

  /** Work goes on through a rebalance, and ends only if the partitions change or another may have had them meanwhile. */
  private async join(): Promise<void> {
    const { partitions, generationId } = await this.member.join({
      partitions: this.current?.partitions ?? [],
      fitness: this.fitness,
    });
    if (generationId > this.generationId + 1 || !isDeepStrictEqual(partitions, this.current?.partitions)) this.revoke();
    this.current ??= { partitions, revocation: new AbortController() };
    this.generationId = generationId;
    this.isJoined = true;
  }

  private revoke(): void {
    this.current?.revocation.abort();
    this.current = null;
  }

  /** Those offsets that are not accepted go with the next heartbeat. */
  private async commitProgress(): Promise<void> {
    if (!this.current) return;
    const { partitions: ours } = this.current;
    for (const [key, { partition }] of this.progress) if (!ours.includes(partition)) this.progress.delete(key);
    const reported = [...this.progress];
    if (reported.length === 0) return;
    const byTopic = groupBy(this.progress.values(), (entry) => entry.topic);
    try {
      await this.member.commit(Array.from(byTopic, ([topic, partitions]) => ({ topic, partitions })));
    } catch (error) {
      return this.logger.debug({ cause: messageOf(error) }, 'Cannot report progress to the consumer group');
    }
    for (const [key, entry] of reported) if (this.progress.get(key) === entry) this.progress.delete(key);
  }
}
