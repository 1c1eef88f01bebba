import type { Stack } from '../../local/stack/stack.js';
import type { Contestant } from '../drive.js';
import { Pipeline } from '../pipeline.js';
import { RELAYED } from './records.js';

/** The relay in the place of a worker, and driven as the pipeline is. It shows what the servers cost by themselves. */
export async function relayContestant(stack: Stack): Promise<Contestant> {
  const pipeline = await Pipeline.open(stack);
  await pipeline.launch(new URL('./main.js', import.meta.url));
  let sent = 0;
  return {
    load: () => Promise.resolve(),
    reserve(request) {
      sent++;
      return pipeline.reserve(request);
    },
    async verify() {
      const stored = await pipeline.deployment.db.collection(RELAYED).countDocuments();
      if (stored !== sent) throw new Error(`The relay answered ${sent} requests and stored ${stored}.`);
    },
    serverPids: () => pipeline.serverPids(),
    processes: () => pipeline.processes(),
    close: () => pipeline.close(),
  };
}
