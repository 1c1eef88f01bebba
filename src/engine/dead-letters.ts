// How a record that could not be used is stored.
import type { DeadLetter } from '../contract/types.js';
import { digestOf } from '../digest.js';
import type { Stored, Write } from './ports.js';

export interface StoredDeadLetter extends Stored, Omit<DeadLetter, 'id'> {
  /** When an operator replayed or dismissed it, or when it was erased. */
  resolvedAt: number | null;
  /** A letter that format 1 resolved does not say. */
  resolvedAs?: 'replayed' | 'dismissed' | 'erased';
  /** A replay is under way, and keeps other operators off. */
  claim?: { by: string; until: number } | null;
  /** An erasure finds it by these. */
  tags: string[];
}

const collection = 'deadLetters';
const tagOfKey = (key: string) => digestOf([key]);

/** A resolved letter has nothing left that could hold an address, or confirm one. */
export const EMPTIED = { key: null, value: null, tags: [] };

export const digestOfValue = (value: Buffer | null) => digestOf(value ?? []);

/** Only a command can hold an address. */
export function tagsOf({ processor, key, value }: Pick<DeadLetter, 'processor' | 'key' | 'value'>): string[] {
  return processor === 'requests' ? [digestOfValue(value), ...(key ? [tagOfKey(key.toString())] : [])] : [];
}

export function storingDeadLetter({ id, ...fields }: DeadLetter): Write {
  const document: StoredDeadLetter = { _id: id, ...fields, resolvedAt: null, tags: tagsOf(fields) };
  return { kind: 'ensure', collection, document };
}

/** Empties and resolves the letters that have this key, or a value with one of these digests. */
export function erasingDeadLetters({ key, digests }: { key?: string; digests: string[] }, now: number): Write {
  const fields: Partial<StoredDeadLetter> = {
    ...EMPTIED,
    detail: 'It was erased with its request.',
    resolvedAt: now,
    resolvedAs: 'erased',
  };
  return { kind: 'update', collection, tags: key === undefined ? digests : [tagOfKey(key), ...digests], fields };
}
