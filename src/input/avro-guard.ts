// avsc trusts the lengths that a record declares, so four bytes can cost it seconds and gigabytes. It also replaces
// broken UTF-8 silently. The guard walks the bytes first, without building anything, and avsc sees only what passed.
import { isUtf8 } from 'node:buffer';
import type avro from 'avsc';
import { BadInput } from './bad-input.js';
import { MAX_DEPTH, protoKey, tooDeep } from './json.js';

type Check = (cursor: Cursor, depth: number) => void;

const PROTO = Buffer.from('__proto__');

const malformed = (cause: string) => new BadInput('invalid-avro', `the Avro record ${cause}`);

class Cursor {
  position = 0;
  /** Nulls and empty records take no bytes, so the bytes alone do not bound the work. */
  private valuesLeft: number;

  constructor(readonly bytes: Buffer) {
    this.valuesLeft = 1024 + 2 * bytes.length;
  }

  get remaining(): number {
    return this.bytes.length - this.position;
  }

  spend(values: number): void {
    this.valuesLeft -= values;
    if (this.valuesLeft < 0) throw malformed('declares more values than its bytes can hold');
  }

  skip(length: number): void {
    if (length < 0) throw malformed('declares a negative length');
    if (length > this.remaining) throw malformed('is truncated');
    this.position += length;
  }

  /** A zigzag varint. Inexact beyond 2^53, which no valid length reaches. */
  long(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 63; scale *= 128) {
      const byte = this.bytes[this.position++];
      if (byte === undefined) throw malformed('is truncated');
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    }
    throw malformed('has a number of more than ten bytes');
  }

  /** Returns where the text starts. */
  string(): number {
    const length = this.long();
    const start = this.position;
    this.skip(length);
    let bits = 0;
    for (let i = start; i < this.position; i++) bits |= this.bytes[i] ?? 0;
    if (bits >= 0x80 && !isUtf8(this.bytes.subarray(start, this.position)))
      throw malformed('has text that is not UTF-8');
    return start;
  }
}

/** Returns a function that throws unless the bytes are exactly one well-formed value of the type. */
export function createGuard(type: avro.Type): (bytes: Buffer) => void {
  const check = compile(type, new Map());
  return (bytes) => {
    const cursor = new Cursor(bytes);
    check(cursor, 1);
    if (cursor.remaining > 0) throw malformed(`is followed by ${cursor.remaining} more bytes`);
  };
}

function compile(type: avro.Type, records: Map<avro.Type, Check>): Check {
  switch (type.typeName) {
    case 'null':
      return () => {};
    case 'boolean':
      return (cursor) => {
        cursor.skip(1);
        if ((cursor.bytes[cursor.position - 1] ?? 0) > 1) throw malformed('has a boolean that is neither 0 nor 1');
      };
    case 'int':
    case 'long':
    case 'enum':
      return (cursor) => cursor.long();
    case 'float':
      return (cursor) => cursor.skip(4);
    case 'double':
      return (cursor) => cursor.skip(8);
    case 'fixed':
      return (cursor) => cursor.skip((type as avro.types.FixedType).size);
    case 'bytes':
      return (cursor) => cursor.skip(cursor.long());
    case 'string':
      return (cursor) => cursor.string();
    case 'array':
      return blocksOf(compile((type as avro.types.ArrayType).itemsType, records));
    case 'map':
      return blocksOf(entryOf(compile((type as avro.types.MapType).valuesType as avro.Type, records)));
    case 'union:wrapped':
    case 'union:unwrapped':
      return oneOf((type as avro.types.UnwrappedUnionType).types.map((branch) => compile(branch, records)));
    case 'record':
    case 'error':
      return records.get(type) ?? compileRecord(type as avro.types.RecordType, records);
    default:
      throw new Error(`unsupported Avro type ${type.typeName}`);
  }
}

function compileRecord(type: avro.types.RecordType, records: Map<avro.Type, Check>): Check {
  const fields: Check[] = [];
  const check: Check = (cursor, depth) => {
    if (depth > MAX_DEPTH) throw tooDeep();
    cursor.spend(fields.length);
    for (const field of fields) field(cursor, depth + 1);
  };
  // Before its fields, which may refer to it.
  records.set(type, check);
  for (const field of type.fields) fields.push(compile(field.type, records));
  return check;
}

function oneOf(branches: Check[]): Check {
  return (cursor, depth) => {
    const branch = branches[cursor.long()];
    if (!branch) throw malformed('chooses a union branch that does not exist');
    branch(cursor, depth);
  };
}

function entryOf(value: Check): Check {
  return (cursor, depth) => {
    const start = cursor.string();
    if (PROTO.compare(cursor.bytes, start, cursor.position) === 0) throw protoKey();
    value(cursor, depth);
  };
}

function blocksOf(item: Check): Check {
  return (cursor, depth) => {
    if (depth > MAX_DEPTH) throw tooDeep();
    for (let header = cursor.long(); header !== 0; header = cursor.long()) {
      // A negative count is followed by the block's size, by which avsc jumps when it skips the field.
      const size = header < 0 ? cursor.long() : null;
      const count = Math.abs(header);
      const start = cursor.position;
      cursor.spend(count);
      for (let i = 0; i < count; i++) item(cursor, depth + 1);
      if (size !== null && size !== cursor.position - start) throw malformed('declares a wrong block size');
    }
  };
}
