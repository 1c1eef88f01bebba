// Packing merges the parts that go to one destination, and seals a package by its window or its size.
import { DocumentStore } from '../../src/engine/document-store.js';
import type { Processor } from '../../src/engine/processor.js';
import { repartitionById, TIMERS, type Storage } from '../../src/mongo/storage.js';
import { copiesIn, decide, type OpenPackage, type PackingMessage } from './rules/decide.js';

export type { OpenPackage } from './rules/decide.js';

const collection = 'openPackages';
const subjectOf = (message: PackingMessage) => message.destinationKey;

export const packingProcessor: Processor<OpenPackage | null, PackingMessage> = {
  name: 'packing',
  admission: null,
  timers: collection,
  weigh: (message) => (message.kind === 'Pack' ? copiesIn([message.content]) : 10),
  subjectOf,
  labelsOf: (message) => ({ requestId: (message.kind === 'Pack' ? message.content : message).requestId }),
  decide,
  open: ({ state }) => new DocumentStore<OpenPackage, PackingMessage>(state, { collection, subjectOf }),
};

export const packingStorage: Storage = {
  collections: { [collection]: [TIMERS] },
  repartition: repartitionById(collection),
};
