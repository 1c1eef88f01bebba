import { Documents } from '../../src/engine/documents.js';
import type { Processor } from '../../src/engine/processor.js';
import { copiesIn, decide, destinationOf, type OpenPackage, type PackingMessage } from './rules/decide.js';

export function packingProcessor(): Processor<PackingMessage> {
  return {
    name: 'packing',
    admission: null,
    timers: 'openPackages',
    weigh: (message) => (message.kind === 'Pack' ? copiesIn([message.content]) : 10),
    own({ state, layout }) {
      const packages = new Documents<OpenPackage>('openPackages', state);
      return {
        async decide(deliveries, step) {
          await packages.load(deliveries.map(({ message }) => destinationOf(message)));
          for (const { partition, message } of deliveries) {
            const id = destinationOf(message);
            const before = packages.get(id);
            const newPackageId = () => `PKG-${layout.token}-${partition}-${step.nextNumber(partition)}`;
            const { open, out } = decide(before, message, { now: step.now, partition, newPackageId });
            if (open !== before) packages.set(id, open);
            for (const outgoing of out) step.send(partition, outgoing);
          }
          return packages.writes();
        },
        committed: () => packages.committed(),
        abandoned: () => packages.abandoned(),
      };
    },
  };
}
