import kafkajs, { type Broker, type Cluster, type GroupMember as Peer, type Kafka, type TopicOffsets } from 'kafkajs';
import { openCluster } from './connect.js';
import { partitionsOf } from './offsets.js';

/** The requests of Kafka's group protocol, which kafkajs leaves untyped. */
interface Coordinator extends Broker {
  joinGroup(request: object): Promise<{ generationId: number; leaderId: string; memberId: string; members: Peer[] }>;
  syncGroup(request: object): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: object): Promise<unknown>;
  leaveGroup(request: object): Promise<unknown>;
}

const typeOf = (error: unknown) => (error as { type?: string }).type;

/** The group has moved on. Any other failure leaves the assignment as it was. */
export function mustRejoin(error: unknown): boolean {
  return ['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID'].includes(typeOf(error) ?? '');
}

/**
 * One member's requests to a consumer group, one at a time. It keeps its member id through an outage.
 * kafkajs's consumer comes back from one as a stranger, and the whole group waits until its old session has expired.
 */
export class GroupMember {
  private readonly cluster: Cluster;
  private coordinator: Coordinator | null = null;
  private memberId = '';
  private generationId = -1;

  constructor(
    private readonly kafka: Kafka,
    private readonly groupId: string,
    private readonly topic: string,
    private readonly sessionTimeoutMs: number,
  ) {
    this.cluster = openCluster(kafka);
  }

  /** Resolves with this member's partitions, once every member has joined or timed out. */
  join(): Promise<number[]> {
    const { cluster, groupId, topic, sessionTimeoutMs } = this;
    const assigner = kafkajs.PartitionAssigners.roundRobin({ cluster, groupId, logger: this.kafka.logger() });
    return this.ask(async (coordinator) => {
      const { generationId, leaderId, memberId, members } = await coordinator.joinGroup({
        groupId,
        memberId: this.memberId,
        sessionTimeout: sessionTimeoutMs,
        rebalanceTimeout: sessionTimeoutMs,
        groupProtocols: [assigner.protocol({ topics: [topic] })],
      });
      this.memberId = memberId;
      this.generationId = generationId;
      const groupAssignment = leaderId === memberId ? await assigner.assign({ members, topics: [topic] }) : [];
      const { memberAssignment } = await coordinator.syncGroup({ groupId, generationId, memberId, groupAssignment });
      return kafkajs.AssignerProtocol.MemberAssignment.decode(memberAssignment)?.assignment[topic] ?? [];
    });
  }

  async heartbeat(): Promise<void> {
    await this.ask((coordinator) => coordinator.heartbeat(this.identity));
  }

  async commit(topics: TopicOffsets[]): Promise<void> {
    await this.ask((coordinator) => coordinator.offsetCommit({ ...this.identity, topics }));
  }

  /** A member that cannot say goodbye times out. */
  async leave(): Promise<void> {
    if (this.memberId) await this.ask((coordinator) => coordinator.leaveGroup(this.identity)).catch(() => {});
    await this.cluster.disconnect();
  }

  private get identity() {
    return { groupId: this.groupId, memberId: this.memberId, groupGenerationId: this.generationId };
  }

  private async ask<Answer>(request: (coordinator: Coordinator) => Promise<Answer>): Promise<Answer> {
    try {
      return await request((this.coordinator ??= await this.findCoordinator()));
    } catch (error) {
      if (typeOf(error) === 'UNKNOWN_MEMBER_ID') this.memberId = '';
      if (!mustRejoin(error)) this.coordinator = null;
      throw error;
    }
  }

  private async findCoordinator(): Promise<Coordinator> {
    const { cluster, topic, groupId } = this;
    const partitions = await partitionsOf(cluster, topic, { fresh: true });
    // Sharing out no partitions would leave the group stable and idle for good.
    if (partitions.length === 0) throw new Error(`Topic ${topic} has no partitions.`);
    return (await cluster.findGroupCoordinator({ groupId })) as Coordinator;
  }
}
