// What the changelog holds. Part of the stored format.
import { compressSync, uncompressSync } from 'lz4-napi';
import { BSON } from 'mongodb';
import { range, required } from '../collections.js';
import type { Checkpoint, StepPart, Transaction, Write } from './ports.js';

/** Fits in one batch for Kafka. */
const PART_BYTES = 850_000;
/** As the driver stores and reads documents. */
const WRITING = { ignoreUndefined: false };
const READING = { promoteBuffers: true };

export type ChangelogRecord = { token: string; epoch: number } &
  /** A step is known by its number and its first checkpoint. */
  (
    | { kind: 'part'; checkpoint: string; step: number; index: number; count: number; bytes: Buffer }
    /** From here on, records of earlier epochs do not count. */
    | { kind: 'cut' }
    | { kind: 'repartitioned'; partitions: number }
  );

/** An empty topic is then one that has lost its records. */
export const FIRST_RECORD: ChangelogRecord = { kind: 'cut', token: '', epoch: 0 };

export type Part = Extract<ChangelogRecord, { kind: 'part' }>;

export interface LoggedStep {
  checkpoints: Checkpoint[];
  /** For each of them, the number of its step before. */
  after: number[];
  /** With the outbox entries. */
  writes: Write[];
}

export function encodeRecord(record: ChangelogRecord): Buffer {
  const { buffer, byteOffset, length } = BSON.serialize(record);
  return Buffer.from(buffer, byteOffset, length);
}

export function decodeRecord(value: Buffer | null): ChangelogRecord {
  return BSON.deserialize(required(value, 'changelog record'), READING) as ChangelogRecord;
}

export const idOfStep = ({ step, checkpoint }: Pick<Part, 'step' | 'checkpoint'>) =>
  `${String(step).padStart(15, '0')}/${checkpoint}`;

/** Gives the checkpoints a number above that of every step which they build on, and returns the step's records. */
export function recordStep({ checkpoints, writes, outbox }: Transaction, token: string): StepPart[] {
  const after = checkpoints.map(({ step }) => step);
  const step = 1 + Math.max(...after);
  for (const checkpoint of checkpoints) checkpoint.step = step;
  const entries = outbox.map((document): Write => ({ kind: 'insert', collection: 'outbox', document }));
  // One by one, since together they may exceed what a BSON document holds.
  const documents = [{ checkpoints, after }, ...writes, ...entries].map((it) => BSON.serialize(it, WRITING));
  const whole = compressSync(Buffer.concat(documents));

  const { _id: checkpoint, layout } = required(checkpoints[0], 'checkpoint of a step');
  const count = Math.ceil(whole.length / PART_BYTES);
  const subjects = writes.flatMap((write) => ('document' in write ? write.document._id : []));
  return range(count).map((index) => {
    const bytes = whole.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
    return {
      _id: `${idOfStep({ step, checkpoint })}/${String(index).padStart(4, '0')}`,
      subjects: index === count - 1 ? subjects : [],
      value: encodeRecord({ kind: 'part', token, epoch: layout.epoch, checkpoint, step, index, count, bytes }),
    };
  });
}

/** Puts steps together. Their parts may come twice, and between those of other steps. */
export class StepAssembler {
  private readonly begun = new Map<string, Map<number, Buffer>>();

  /** Returns the step that this part completes. */
  add(part: Part): LoggedStep | null {
    const id = `${part.epoch}/${idOfStep(part)}`;
    const parts = (this.begun.get(id) ?? new Map<number, Buffer>()).set(part.index, part.bytes);
    if (parts.size < part.count) {
      this.begun.set(id, parts);
      return null;
    }
    this.begun.delete(id);
    const inOrder = range(part.count).map((index) => required(parts.get(index), 'part of a step'));
    const whole = uncompressSync(Buffer.concat(inOrder));
    const documents: BSON.Document[] = [];
    for (let at = 0; at < whole.length;)
      at = BSON.deserializeStream(whole, at, 1, documents, documents.length, READING);
    const [head, ...writes] = documents;
    return { ...(head as Omit<LoggedStep, 'writes'>), writes: writes as Write[] };
  }
}
