const SEED = 0x9747b28c;
const MULTIPLIER = 0x5bd1e995;
const scratch = Buffer.allocUnsafe(1024);

/**
 * The partition that Kafka's Java producer picks for a key (murmur2).
 * kafkajs gives the same answer, but takes microseconds for each of the dozens of keys in a request.
 */
export function partitionOf(key: string, partitions: number): number {
  const bytes = key.length * 3 <= scratch.length ? scratch : Buffer.allocUnsafe(key.length * 3);
  const length = bytes.write(key);
  const tail = length & 3;
  let hash = SEED ^ length;
  for (let at = 0; at < length - tail; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), MULTIPLIER);
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MULTIPLIER);
  }
  if (tail > 0) hash = Math.imul(hash ^ bytes.readUIntLE(length - tail, tail), MULTIPLIER);
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}

/** For each partition, a key that goes there. */
export function keysOfAll(partitions: number): string[] {
  const keys = new Map<number, string>();
  for (let key = 0; keys.size < partitions; key++) keys.set(partitionOf(String(key), partitions), String(key));
  return [...keys.values()];
}
