import { range } from '../collections.js';
import { PROCESSORS } from '../contract/topics.js';
import type { Checkpoint, Layout, Owner } from './ports.js';

/** Of everything in the database and the changelog. A release that changes it raises this, and `outbound setup` migrates. */
export const FORMAT_VERSION = 3;

/** Each epoch counts in a range of its own, so no number of a lost step is used again. */
export const COUNTS_PER_EPOCH = 1e12;

/** Names one partition of one processor: as a checkpoint, as a sender and as a receiver. */
export function senderName(processor: Owner, partition: number): string {
  return `${processor}:${partition}`;
}

export const OPERATORS = senderName('operators', 0);

export function firstCheckpoints({ epoch, partitions }: Pick<Layout, 'epoch' | 'partitions'>): Checkpoint[] {
  const ofProcessors = PROCESSORS.flatMap((name) => range(partitions).map((it) => firstCheckpoint(name, it, epoch)));
  return [...ofProcessors, firstCheckpoint('operators', 0, epoch)];
}

export function firstCheckpoint(processor: Owner, partition: number, epoch: number): Checkpoint {
  return {
    _id: senderName(processor, partition),
    processor,
    partition,
    layout: { format: FORMAT_VERSION, epoch },
    version: 0,
    step: 0,
    logged: 0,
    publishedBelow: '',
    counter: (epoch - 1) * COUNTS_PER_EPOCH,
    inbox: { offset: 0, stamp: null },
    input: { offset: 0, stamp: null },
    sent: {},
    seen: {},
  };
}
