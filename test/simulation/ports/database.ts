import { firstCheckpoints, OPERATORS } from '../../../src/engine/checkpoint.js';
import {
  Duplicate,
  FenceLost,
  type Checkpoint,
  type Stored,
  type Transaction,
  type Write,
} from '../../../src/engine/ports.js';

type Name = string;
type HoldLike = Stored & { copies: { sn: string }[] };

export class HeldAlready extends Duplicate {}

/** MongoDB's data and its rules, with no network. Stored documents are replaced and never changed. */
export class Database {
  /** The unique index on `copies.sn` of the holds. */
  readonly holdOf = new Map<string, string>();
  readonly collections = new Map<Name, Map<string, Stored>>();
  /** It refuses every worker. */
  isLost = false;

  constructor(partitions: number) {
    for (const checkpoint of firstCheckpoints({ epoch: 1, partitions }))
      this.put('checkpoints', checkpoint._id, checkpoint);
  }

  /** Has these documents and no others. */
  load(collections: Map<Name, Map<string, Stored>>): void {
    this.collections.clear();
    for (const [name, documents] of collections) this.collections.set(name, new Map(documents));
  }

  /** Builds the unique index. */
  index(): void {
    this.holdOf.clear();
    for (const hold of this.all<HoldLike>('holds')) {
      this.refuseSecondHolder(hold._id, hold);
      this.put('holds', hold._id, hold);
    }
  }

  get epoch(): number {
    return this.collection<Checkpoint>('checkpoints').get(OPERATORS)!.layout.epoch;
  }

  collection<Document extends Stored>(name: Name): Map<string, Document> {
    if (!this.collections.has(name)) this.collections.set(name, new Map());
    return this.collections.get(name) as Map<string, Document>;
  }

  all<Document extends Stored>(name: Name): Document[] {
    return [...this.collection<Document>(name).values()];
  }

  raiseFence(id: string): Checkpoint {
    const checkpoints = this.collection<Checkpoint>('checkpoints');
    const last = checkpoints.get(id)!;
    checkpoints.set(id, { ...last, version: last.version + 1 });
    return clone(checkpoints.get(id)!);
  }

  versionOf(id: string): number {
    return this.collection<Checkpoint>('checkpoints').get(id)!.version;
  }

  /** All or nothing. It keeps the documents it is given. */
  commit({ checkpoints, writes, outbox }: Transaction): void {
    const undo: (() => void)[] = [];
    const apply = (kind: Write['kind'], name: Name, id: string, document: Stored | undefined) => {
      const before = this.collection(name).get(id);
      if (kind === 'insert' && before) throw new Duplicate(`${name} has ${id} already.`, name);
      if (kind === 'replace' && !before) throw new FenceLost(`${name} has no ${id} to replace.`);
      if (kind === 'ensure' && before) return;
      if (name === 'holds') this.refuseSecondHolder(id, document as HoldLike);
      this.put(name, id, document);
      undo.push(() => this.put(name, id, before));
    };
    try {
      for (const checkpoint of checkpoints) {
        if (this.versionOf(checkpoint._id) !== checkpoint.version - 1) throw new FenceLost('The fence was raised.');
        apply('replace', 'checkpoints', checkpoint._id, checkpoint);
      }
      for (const write of writes) {
        if (write.kind === 'delete') apply('delete', write.collection, write.id, undefined);
        else if (write.kind !== 'update') apply(write.kind, write.collection, write.document._id, write.document);
      }
      for (const { collection, tags, fields } of writes.filter((write) => write.kind === 'update')) {
        for (const document of this.all<Stored & { tags: string[] }>(collection))
          if (document.tags?.some((tag) => tags.includes(tag)))
            apply('replace', collection, document._id, { ...document, ...fields });
      }
      for (const entry of outbox) apply('insert', 'outbox', entry._id, entry);
    } catch (error) {
      for (const step of undo.reverse()) step();
      throw error;
    }
  }

  /** Like a unique index, it does not mind a repeat within one array. */
  private refuseSecondHolder(id: string, hold: HoldLike | undefined): void {
    for (const { sn } of hold?.copies ?? []) {
      if ((this.holdOf.get(sn) ?? id) !== id) throw new HeldAlready(`${sn} is in another hold.`);
    }
  }

  private put(name: Name, id: string, document: Stored | undefined): void {
    const documents = this.collection(name);
    if (name === 'holds') {
      for (const { sn } of (documents.get(id) as HoldLike | undefined)?.copies ?? []) this.holdOf.delete(sn);
      for (const { sn } of (document as HoldLike | undefined)?.copies ?? []) this.holdOf.set(sn, id);
    }
    if (document) documents.set(id, document);
    else documents.delete(id);
  }
}

/** A trip through BSON, which has no `undefined` and would change the type of a Map or a Set. */
export function clone<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return (value ?? null) as Value;
  if (Array.isArray(value)) return value.map(clone) as Value;
  if (value instanceof Uint8Array) return Buffer.from(value) as Value;
  if (value instanceof Map || value instanceof Set) throw new Error('A document must be plain data.');
  const copy = { ...value } as Record<string, unknown>;
  for (const key in copy) {
    const field = copy[key];
    if (field === undefined || (typeof field === 'object' && field !== null)) copy[key] = clone(field);
  }
  return copy as Value;
}
