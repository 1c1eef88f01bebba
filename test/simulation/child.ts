// A process of `npm run simulate`: it answers each list of seeds with their summary.
import { simulateAll } from './batch.js';

process.on('message', async (seeds: number[]) => process.send!(await simulateAll(seeds)));
