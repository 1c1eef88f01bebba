import { range } from '../../../src/collections.js';
import type { Assignment, Membership } from '../../../src/engine/ports.js';
import type { Host } from '../host.js';
import type { World } from '../world.js';

const HEARTBEAT_MS = 300;

/** A consumer group. Members hear of a rebalance at different times, so their tenures overlap. */
export class Group {
  generation = 0;
  readonly members = new Set<Member>();
  private owners: Member[] = [];

  constructor(private readonly world: World) {}

  join(member: Member): void {
    if (this.members.has(member)) return;
    this.members.add(member);
    this.rebalance();
  }

  leave(member: Member): void {
    if (this.members.delete(member)) this.rebalance();
  }

  rebalance(): void {
    const members = this.world.dice.shuffled([...this.members]);
    this.generation++;
    this.owners = range(this.world.partitions).map((partition) => members[partition % members.length]!);
    for (const member of members) member.atNextHeartbeat(() => member.revokeIfOld());
  }

  partitionsOf(member: Member): number[] {
    return range(this.world.partitions).filter((partition) => this.owners[partition] === member);
  }
}

export class Member implements Membership {
  private current: { generation: number; partitions: number[]; revocation: AbortController } | null = null;

  constructor(
    private readonly world: World,
    private readonly host: Host,
    readonly group: Group,
  ) {}

  async confirm(signal: AbortSignal): Promise<Assignment | null> {
    do await new Promise<void>((resolve) => this.atNextHeartbeat(resolve));
    while (!signal.aborted && !this.group.members.has(this));
    if (signal.aborted) return null;
    this.revokeIfOld();
    const partitions = this.group.partitionsOf(this);
    this.current ??= { generation: this.group.generation, partitions, revocation: new AbortController() };
    return { partitions, revoked: this.current.revocation.signal };
  }

  reportProgress(): void {}

  atNextHeartbeat(call: () => void): void {
    this.host.after(this.world.dice.between(1, HEARTBEAT_MS), call);
  }

  revokeIfOld(): void {
    if (!this.current || this.current.generation === this.group.generation) return;
    const isUnchanged = String(this.current.partitions) === String(this.group.partitionsOf(this));
    if (isUnchanged && ++this.current.generation === this.group.generation)
      return this.world.count('partitions kept through a rebalance');
    this.current.revocation.abort();
    this.current = null;
  }
}
