// Redis may be stale, empty or away without harm: MongoDB refuses a held candidate, and finds what Redis lacks.
// The one thing that matching takes on trust is that a set of the pool's present generation lists copies of that pool.
import type { Pool } from '../../../processors/matching/index.js';
import { inBatches } from '../../../src/collections.js';
import { messageOf } from '../../../src/errors.js';
import { connectRedis, redisPrefix } from '../../../src/redis/connect.js';
import type { Audit } from './context.js';
import { someOf, without } from './findings.js';
import { snOfListing } from './pools.js';

const POOLS_PER_BATCH = 200;

export async function checkRedis({ deployment: { config, db, layout }, findings }: Audit): Promise<void> {
  const prefix = redisPrefix(config.namespace, layout);
  const keyOf = ({ _id, partition, generation }: Pool) => `${prefix}:{${partition}}:pool:${generation}:${_id}`;
  const redis = await connectRedis(config.redis);
  try {
    const projection = { partition: 1, generation: 1, head: 1 };
    const all = db.collection<Pool>('pools').find({}, { projection, batchSize: POOLS_PER_BATCH });
    for await (const pools of inBatches(all, POOLS_PER_BATCH)) {
      const sets = await Promise.all(pools.map((pool) => redis.zrange(keyOf(pool), '0', '-1'))).catch(
        (error: unknown) => {
          findings.notes.add(`Redis was not checked, and matching does without it: ${messageOf(error)}`);
        },
      );
      if (!sets) return;
      pools.forEach((pool, index) => {
        // The head of a generation never changes, so there is no race here.
        const strays = without(sets[index] ?? [], pool.head.map(snOfListing));
        const detail = `Key ${keyOf(pool)} offers ${someOf(strays)}, which the pool does not.`;
        if (strays.length > 0) findings.add({ kind: 'redis-candidate', subject: pool._id, detail });
      });
    }
  } finally {
    redis.disconnect();
  }
}
