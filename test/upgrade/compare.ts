// A later version may add fields to what it prints, and may not change or drop any.
import { expect } from 'chai';

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

function withoutNewFields(now, before) {
  if (Array.isArray(now) && Array.isArray(before)) return now.map((it, index) => withoutNewFields(it, before[index]));
  if (!isObject(now) || !isObject(before)) return now;
  const kept = Object.keys(before).filter((field) => field in now);
  return Object.fromEntries(kept.map((field) => [field, withoutNewFields(now[field], before[field])]));
}

export function expectSameValues(now, before, what: string): void {
  expect(withoutNewFields(now, before), what).to.deep.equal(before);
}

/** Lines such as `show[].lines[].isbn` and `show[].lines[].isbn: string`. A null has no type. */
function fieldsOf(value, path: string): string[] {
  if (value === null) return [path];
  if (Array.isArray(value)) return [path, `${path}: list`, ...value.flatMap((it) => fieldsOf(it, `${path}[]`))];
  const inner = isObject(value) ? Object.entries(value) : [];
  return [path, `${path}: ${typeof value}`, ...inner.flatMap(([field, it]) => fieldsOf(it, `${path}.${field}`))];
}

/** No user doc named these, and the changelog says that they are gone. */
const DROPPED = /\.counts\.pools\b|outbound_step_conflicts_total/;

export function expectSameFields(now, before): void {
  const present = new Set(fieldsOf(now, ''));
  const gone = [...new Set(fieldsOf(before, ''))].filter((field) => !present.has(field) && !DROPPED.test(field));
  expect(gone, 'fields that are gone, or have another type').to.deep.equal([]);
}
