export interface Claim {
  memberId: string;
  partitions: number[];
}

/** Shares partitions out evenly and moves as few as it can, since a new owner starts with nothing in memory. */
export function shareOut(all: number[], claims: Claim[]): Claim[] {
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
    partitions: kept.concat(rest.splice(0, size - kept.length)).sort((one, other) => one - other),
  }));
}
