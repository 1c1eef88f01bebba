// Writes src/contract/types.ts from schemas/. With --check it only tells whether that file is current.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';

const SCHEMAS = new URL('../schemas/', import.meta.url);
const TARGET = fileURLToPath(new URL('../src/contract/types.ts', import.meta.url));
const PRIMITIVES = { int: 'number', long: 'number', bytes: 'Buffer' };

const declarations = new Map();
const comment = (doc) => (doc ? `/** ${doc} */\n` : '');

function declare(name, text) {
  if ((declarations.get(name) ?? text) !== text) throw new Error(`Two schemas define ${name} differently`);
  declarations.set(name, text);
  return name;
}

/** `tagged` records are the branches of a message union, which the codec tells apart by `kind`. */
function typeOf(schema, tagged = false) {
  if (typeof schema === 'string') return PRIMITIVES[schema] ?? schema;
  if (Array.isArray(schema)) return schema.map((branch) => typeOf(branch, !schema.includes('null'))).join(' | ');
  switch (schema.type) {
    case 'array':
      return `${typeOf(schema.items)}[]`;
    case 'map':
      return `Record<string, ${typeOf(schema.values)}>`;
    case 'enum':
      return declare(schema.name, `export type ${schema.name} = '${schema.symbols.join("' | '")}';`);
    case 'record': {
      const fields = schema.fields.map((field) => `${comment(field.doc)}${field.name}: ${typeOf(field.type)};`);
      if (tagged) fields.unshift(`kind: '${schema.name}';`);
      return declare(schema.name, `${comment(schema.doc)}export interface ${schema.name} {\n${fields.join('\n')}\n}`);
    }
    default:
      return typeOf(schema.type);
  }
}

for (const folder of ['', 'internal/']) {
  const files = readdirSync(new URL(folder, SCHEMAS)).filter((file) => file.endsWith('.avsc'));
  for (const file of files.sort()) typeOf(JSON.parse(readFileSync(new URL(folder + file, SCHEMAS), 'utf8')));
}
const header = '// Generated from schemas/ by `npm run types`. Times are milliseconds since 1970.';
const source = await format([header, ...declarations.values()].join('\n\n'), {
  ...(await resolveConfig(TARGET)),
  parser: 'typescript',
});

if (!process.argv.includes('--check')) writeFileSync(TARGET, source);
else if (readFileSync(TARGET, 'utf8') !== source) {
  console.error('src/contract/types.ts does not match schemas/: run `npm run types`.');
  process.exitCode = 1;
}
