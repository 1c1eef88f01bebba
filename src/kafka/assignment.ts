/** One that is `cut-off` from MongoDB gets partitions only if all are. One that is `unfit` gets none. */
export type Fitness = 'fit' | 'cut-off' | 'unfit';

export interface Claim {
  memberId: string;
  /** The most recently gained comes first, and is given up last. */
  partitions: number[];
  fitness?: Fitness;
}

/**
 * Shares partitions out evenly, and moves few, since a new owner starts with nothing in memory. A dead member's have a
 * backlog, which a process that has just started is slow at. So they go to those at work, who pass others on to it.
 */
export function shareOut(all: number[], members: Claim[]): Claim[] {
  const best = members.some(({ fitness = 'fit' }) => fitness === 'fit') ? 'fit' : 'cut-off';
  const claims = members.filter(({ fitness = 'fit' }) => fitness === best);
  const idle = members.flatMap((it) => (claims.includes(it) ? [] : { memberId: it.memberId, partitions: [] }));
  const newcomers = claims.filter(({ partitions }) => partitions.length === 0);
  const atWork = claims.filter(({ partitions }) => partitions.length > 0);
  return even(all, even(all, atWork).concat(newcomers)).concat(idle);
}

function even(all: number[], claims: Claim[]): Claim[] {
  const free = new Set(all);
  // Member ids differ from group to group, so no one worker gets every group's odd partition.
  const ranked = claims.toSorted(
    (one, other) => other.partitions.length - one.partitions.length || one.memberId.localeCompare(other.memberId),
  );
  const shares = ranked.map(({ memberId, partitions }, rank) => {
    const size = Math.ceil((all.length - rank) / claims.length);
    const kept = partitions.filter((partition) => free.has(partition)).slice(0, size);
    for (const partition of kept) free.delete(partition);
    return { memberId, size, kept };
  });
  const rest = [...free];
  return shares.map(({ memberId, size, kept }) => ({
    memberId,
    partitions: rest.splice(0, size - kept.length).concat(kept),
  }));
}
