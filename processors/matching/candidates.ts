export interface SetRef {
  poolId: string;
  generation: number;
}

/**
 * The candidate SNs of a partition's pools, kept in Redis. They are only ever a suggestion: MongoDB decides
 * who holds a copy and whether a pool is empty. So no method rejects, and an outage looks like empty consumption sets.
 */
export interface Candidates {
  /** Pops the oldest candidates that are not in the dedup set, and adds them to it. May return fewer. */
  take(partition: number, wants: (SetRef & { count: number })[], now: number): Promise<string[][]>;
  /** Replaces consumption sets, and drops those of the generation before. */
  fill(partition: number, sets: (SetRef & { sns: string[] })[]): void;
  /** Takes SNs out of the dedup set, once their step is committed or given up. */
  settle(partition: number, sns: string[]): void;
  /** Removes what has been in the dedup set since before a time, and says how many that were. */
  purge(partition: number, before: number): Promise<number>;
}

export const NO_CANDIDATES: Candidates = {
  take: (_, wants) => Promise.resolve(wants.map(() => [])),
  fill() {},
  settle() {},
  purge: () => Promise.resolve(0),
};
