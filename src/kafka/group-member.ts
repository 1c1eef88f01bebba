import kafkajs, { type TopicOffsets } from 'kafkajs';
import { shareOut, type Claim } from './assignment.js';
import type { Cluster, LaneOptions } from './cluster.js';
import { isRefusal, KafkaFailure } from './failure.js';
import type { Answers, Api } from './kafkajs.js';

/** Beyond the time for which the coordinator may hold a request on purpose. */
const SLACK_MS = 5_000;
const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;

/** The group has moved on. Any other failure leaves the assignment as it was. */
export function mustRejoin(error: unknown): boolean {
  return isRefusal(error, 'REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID');
}

/**
 * One member's requests to a consumer group. It keeps its member id through an outage.
 * kafkajs's consumer comes back from one as a stranger, and the whole group waits until its old session has expired.
 */
export class GroupMember {
  private coordinator: string | null = null;
  private memberId = '';
  private generationId = -1;

  constructor(
    private readonly kafka: Cluster,
    private readonly groupId: string,
    private readonly topic: string,
    private readonly sessionTimeoutMs: number,
  ) {}

  /** Resolves with this member's new share, once every member has joined or timed out. */
  async join(claim: Omit<Claim, 'memberId'>): Promise<{ partitions: number[]; generationId: number }> {
    const { kafka, groupId, topic, sessionTimeoutMs } = this;
    const partitions = await kafka.partitionsOf(topic, { fresh: true });
    // Sharing out no partitions would leave the group stable and idle for good.
    if (partitions.length === 0) throw new Error(`Topic ${topic} has no partitions.`);

    // Orphaned partitions stand still while the group waits for a member. One that lives rejoins at its next heartbeat.
    const rebalanceTimeout = Math.round(sessionTimeoutMs / 4);
    const held = { deadlineMs: rebalanceTimeout + SLACK_MS };
    const metadata = MemberMetadata.encode({
      version: 0,
      topics: [topic],
      userData: Buffer.from(JSON.stringify(claim)),
    });
    const groupProtocols = [{ name: 'outbound-sticky', metadata }];
    const terms = {
      groupId,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout,
      protocolType: 'consumer',
      groupProtocols,
    };
    const join = () => this.ask('JoinGroup', { ...terms, memberId: this.memberId }, held);
    const { generationId, leaderId, memberId, members } = await join().catch((error: unknown) => {
      const { memberId: given } = (error instanceof KafkaFailure ? error.cause : {}) as { memberId?: string };
      if (!given) throw error;
      this.memberId = given;
      return join();
    });
    this.memberId = memberId;
    this.generationId = generationId;
    const claims = (leaderId === memberId ? members : []).map(({ memberId, memberMetadata }) => ({
      memberId,
      partitions: [],
      ...(JSON.parse(String(MemberMetadata.decode(memberMetadata)?.userData)) as Partial<Claim>),
    }));
    const all = partitions.map(({ partition }) => partition);
    const groupAssignment = shareOut(all, claims).map(({ memberId, partitions }) => ({
      memberId,
      memberAssignment: MemberAssignment.encode({
        version: 0,
        assignment: { [topic]: partitions },
        userData: Buffer.alloc(0),
      }),
    }));
    const { memberAssignment } = await this.ask(
      'SyncGroup',
      { groupId, generationId, memberId, groupAssignment },
      held,
    );
    return { partitions: MemberAssignment.decode(memberAssignment)?.assignment[topic] ?? [], generationId };
  }

  /** Gives up in time for another within the session. */
  async heartbeat(): Promise<void> {
    await this.ask('Heartbeat', this.identity, { deadlineMs: Math.min(this.sessionTimeoutMs / 2, SLACK_MS) });
  }

  /** It waits for the replicas, so it has a lane of its own and holds up no heartbeat. */
  async commit(topics: TopicOffsets[]): Promise<void> {
    await this.ask('OffsetCommit', { ...this.identity, topics }, { lane: `commits of ${this.groupId}` });
  }

  /** A member that cannot say goodbye times out. */
  async leave(): Promise<void> {
    if (this.memberId) await this.ask('LeaveGroup', this.identity).catch(() => {});
  }

  private get identity() {
    return { groupId: this.groupId, memberId: this.memberId, groupGenerationId: this.generationId };
  }

  private async ask<Name extends Api>(api: Name, fields: object, options?: LaneOptions): Promise<Answers[Name]> {
    try {
      this.coordinator ??= await this.kafka.coordinatorOf(this.groupId);
      return await this.kafka.ask(this.coordinator, api, fields, { lane: this, ...options });
    } catch (error) {
      // A commit may be answered after the member has joined anew.
      if (isRefusal(error, 'UNKNOWN_MEMBER_ID') && api !== 'OffsetCommit') this.memberId = '';
      if (!mustRejoin(error)) this.coordinator = null;
      throw error;
    }
  }
}
