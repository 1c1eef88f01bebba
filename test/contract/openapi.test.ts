// What a code generator needs of the document.
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';

const document = parse(readFileSync('docs/openapi.yaml', 'utf8'));

function* within(value, path = []) {
  if (typeof value !== 'object' || value === null) return;
  yield [path, value];
  for (const [key, inner] of Object.entries(value)) yield* within(inner, [...path, key]);
}

const pathsWhere = (isIt) =>
  [...within(document)].filter(([path, value]) => isIt(value, path)).map(([path]) => path.join(' '));

describe('the OpenAPI document', () => {
  it('describes every field that it requires', () => {
    const lacksOne = ({ required, properties }) =>
      Array.isArray(required) && required.some((name) => !properties?.[name]);
    expect(pathsWhere(lacksOne)).to.eql([]);
  });

  it('gives every object with fields a name', () => {
    const isNamed = (path) =>
      path[1] === 'schemas' && (path.length === 3 || (path.length === 5 && path[3] === 'allOf'));
    expect(pathsWhere((value, path) => value.properties && !isNamed(path))).to.eql([]);
  });

  it('has no named type that is a choice', () => {
    expect(pathsWhere((value, path) => path.length === 3 && (value.anyOf ?? value.oneOf))).to.eql([]);
    expect(document.components.schemas.Cancel.properties).to.include.keys('attempt', 'everyAttempt');
  });
});
