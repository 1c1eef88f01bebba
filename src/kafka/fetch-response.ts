// The parts of a fetch response that we use. kafkajs leaves it untyped.

export interface WireRecord {
  offset: string;
  timestamp: string;
  key: Buffer | null;
  value: Buffer | null;
  isControlRecord: boolean;
  batchContext: { producerId: string; inTransaction: boolean; firstOffset: string; lastOffsetDelta: number };
}

export interface WirePartition {
  partition: number;
  abortedTransactions: { producerId: string; firstOffset: string }[];
  messages: WireRecord[];
}

export interface FetchResponse {
  responses: { partitions: WirePartition[] }[];
}

/**
 * Leaves out transaction markers and the records of aborted transactions.
 * kafkajs's own filter takes any record whose key is four zero bytes for a marker.
 */
export function committedRecords({ messages, abortedTransactions }: WirePartition): WireRecord[] {
  const ahead = abortedTransactions.toSorted((one, other) => Number(other.firstOffset) - Number(one.firstOffset));
  const aborting = new Set<string>();
  return messages.filter(({ offset, isControlRecord, batchContext }) => {
    for (let next; (next = ahead.at(-1)) && Number(next.firstOffset) <= Number(offset); ahead.pop()) {
      aborting.add(next.producerId);
    }
    if (isControlRecord) aborting.delete(batchContext.producerId);
    return !isControlRecord && !(batchContext.inTransaction && aborting.has(batchContext.producerId));
  });
}
