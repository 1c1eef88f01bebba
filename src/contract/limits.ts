/** Every limit on input. Together they keep the largest request inside Kafka's and MongoDB's own size limits. */
export const LIMITS = {
  /** A record on a public input topic, and an HTTP body. */
  recordBytes: 1_000_000,
  linesPerRequest: 5_000,
  copiesPerRequest: 50_000,
  namedSnsPerRequest: 10_000,
  copiesPerPackage: 5_000,
  warehouses: 1_000,
  warehousesPerRequest: 16,
  grades: 16,
  /** In one question about stock levels. */
  booksPerQuery: 200,
  attempts: 1_000,
  snBytes: 64,
  /** Ids, and the names of sources, warehouses, suppliers and business types. */
  idBytes: 128,
  /** An address field, a reason or a metadata value. */
  textBytes: 512,
  metadataEntries: 32,
} as const;
