const OVERHEAD_BYTES = 32;

/** An upper bound on a record's size, in an outbox entry and in a Kafka batch. */
export function sizeOf({ key, value }: { key: string | Buffer | null; value: Buffer | null }): number {
  return (key?.length ?? 0) * 3 + (value?.length ?? 0) + OVERHEAD_BYTES;
}
