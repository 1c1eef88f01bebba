// Reads variables, and tells our settings from whatever else in the environment begins with OUTBOUND_.
import { readFileSync } from 'node:fs';
import { closest } from 'fastest-levenshtein';
import { ActionNeeded } from '../errors.js';
import { SETTINGS } from './settings.js';

export const PREFIX = 'OUTBOUND_';

export type Environment = Record<string, string | undefined>;

/** Any setting can come from a file, as secrets usually do, unless it names one already. */
const fileVariablesOf = (name: string) => (name.endsWith('_FILE') ? [] : [`${name}_FILE`]);

export const SETTING_VARIABLES = Object.keys(SETTINGS.shape).flatMap((key) => [
  PREFIX + key,
  ...fileVariablesOf(PREFIX + key),
]);
const KNOWN = [...['CONFIG', 'STACK_HOME', 'TEST_STACK'].map((name) => PREFIX + name), ...SETTING_VARIABLES];

export function valueIn(variables: Environment, name: string): string | undefined {
  const value = isServiceLink(name, variables[name]) ? '' : variables[name];
  const [path] = fileVariablesOf(name).map((it) => variables[it]);
  if (!path) return value || undefined;
  if (value) throw new ActionNeeded(`Set ${name} or ${name}_FILE, and not both.`);
  // An empty file would turn a token off.
  const text = readNamedFile(`${name}_FILE`, path).replace(/^\ufeff|[\r\n]+$/g, '');
  if (text === '') throw new ActionNeeded(`${name}_FILE: ${path} is empty.`);
  return text;
}

/** The path stays out of the error, since it may be the secret itself, given by mistake. */
export function readNamedFile(variable: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new ActionNeeded(`${variable} must be the path of a file that can be read (${code}).`);
  }
}

/** Kubernetes gives each container variables named after every service, such as `outbound-http`. */
function isServiceLink(name: string, value = ''): boolean {
  return (
    /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?$/.test(name) ||
    (name.endsWith('_PORT') && /^(tcp|udp|sctp):\/\//.test(value))
  );
}

/** One for each variable that looks like a setting and is none. The values stay out, since some are secrets. */
export function settingWarnings(environment: Environment = process.env): string[] {
  return Object.entries(environment)
    .filter(([name, value]) => name.startsWith(PREFIX) && !KNOWN.includes(name) && !isServiceLink(name, value))
    .map(([name]) => `${name} is not a setting, and is ignored. The nearest is ${closest(name, KNOWN)}.`);
}
