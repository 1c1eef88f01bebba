// Tells our settings from whatever else in the environment begins with OUTBOUND_.
import { closest } from 'fastest-levenshtein';
import { SETTINGS } from './settings.js';

export const PREFIX = 'OUTBOUND_';

export type Environment = Record<string, string | undefined>;

/** Any setting can come from a file, as secrets usually do. */
export const SETTING_VARIABLES = ['', '_FILE'].flatMap((suffix) =>
  Object.keys(SETTINGS.shape).map((name) => PREFIX + name + suffix),
);
const KNOWN = [...['CONFIG', 'STACK_HOME', 'TEST_STACK'].map((name) => PREFIX + name), ...SETTING_VARIABLES];

/** Kubernetes gives each container variables named after every service, such as `outbound-http`. */
export function isServiceLink(name: string, value = ''): boolean {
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
