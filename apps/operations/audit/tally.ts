import { partitionOf } from '../../../src/contract/partitioner.js';

export const BUCKETS = 2 ** 18;
const HASH_RANGE = 2 ** 31;

/**
 * Compares two streams of facts in one megabyte, whatever their length and order. One side adds the hash of each fact
 * to its subject's bucket and the other subtracts it, so only subjects in a bucket that is not zero need a closer look.
 */
export class Tally {
  private readonly sums = new Int32Array(BUCKETS);

  static bucketOf(subject: string): number {
    return partitionOf(subject, BUCKETS);
  }

  enter(sign: 1 | -1, subject: string, fact: string): void {
    const bucket = Tally.bucketOf(subject);
    this.sums[bucket] = (this.sums[bucket] ?? 0) + sign * (1 + partitionOf(`${fact}\n${subject}`, HASH_RANGE));
  }

  unevenBuckets(): number[] {
    const buckets: number[] = [];
    this.sums.forEach((sum, bucket) => sum !== 0 && buckets.push(bucket));
    return buckets;
  }
}
