// The flags that the command table declares.
import { Option } from 'commander';
import { parseDuration } from '../../src/config/settings.js';
import { GOALS } from '../../src/contract/goals.js';
import type { Flag } from '../../src/input/command.js';
import { parseJson } from '../../src/input/json.js';
import { wholeNumber } from './support.js';

const PARSERS: Record<Exclude<Flag[0], 'switch'>, (text: string) => unknown> = {
  text: (text) => text,
  list: (text) => text.split(',').map((item) => item.trim()),
  json: (text) => parseJson(text),
  number: wholeNumber(2 ** 31 - 1),
  time(text) {
    const fromNow = parseDuration(text);
    return fromNow === null ? text : Date.now() + fromNow;
  },
};

export function optionsFor([field, [kind, help]]: [string, Flag]): Option[] {
  const name = field.replace(/[A-Z]/g, '-$&').toLowerCase();
  if (kind === 'switch') return [new Option(`--${name}`, help), new Option(`--no-${name}`, 'the opposite')];
  return [new Option(`--${name} <${kind}>`, help).argParser(PARSERS[kind])];
}

export const untilOption = () =>
  new Option('--until <goal>', 'wait until this is reached or out of reach').choices(GOALS).implies({ wait: true });
