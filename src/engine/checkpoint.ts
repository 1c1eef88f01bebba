import type { ProcessorName } from '../contract/topics.js';
import type { Checkpoint } from './ports.js';

/** Each epoch counts in a range of its own, so numbers keep rising even when a backup is restored. */
const COUNTS_PER_EPOCH = 1e12;

/** Names one partition of one processor: as a checkpoint, as a sender and as a receiver. */
export function senderName(processor: ProcessorName, partition: number): string {
  return `${processor}:${partition}`;
}

export function firstCheckpoint(processor: ProcessorName, partition: number, epoch: number): Checkpoint {
  return {
    _id: senderName(processor, partition),
    processor,
    partition,
    epoch,
    version: 0,
    counter: (epoch - 1) * COUNTS_PER_EPOCH,
    inbox: { offset: 0, stamp: null },
    input: { offset: 0, stamp: null },
    sent: {},
    seen: {},
  };
}
