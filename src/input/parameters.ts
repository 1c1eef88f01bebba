// Values that come as text, in a URL or on the command line.
import { z } from 'zod';
import { parseDuration } from '../config/settings.js';
import { excerpt, invalid, unlessBad } from './bad-input.js';
import { checked } from './fields.js';
import { parseJson } from './json.js';
import { fromIso } from './time.js';

export const LARGEST_PAGE = 1_000;

/** An ISO 8601 time, or a duration for so long ago. NaN for anything else. */
export function parseMoment(text: string): number {
  const ago = parseDuration(text);
  // The plus of an offset becomes a space in a URL that was typed by hand.
  return Math.max(0, ago === null ? fromIso(text.replace(/(?<=:\d\d(\.\d+)?) (?=\d\d)/, '+')) : Date.now() - ago);
}

export const moment = z.string().transform(
  checked((text) => {
    const time = parseMoment(text);
    if (!Number.isNaN(time)) return time;
    throw invalid(
      '',
      `must be a time such as 2024-03-31 or 2024-03-31T09:30Z, or a duration such as 2h, not ${excerpt(text)}`,
    );
  }),
);

export const pageSize = (usual: number) =>
  z
    .string()
    .refine(
      (text) => /^[1-9]\d*$/.test(text) && Number(text) <= LARGEST_PAGE,
      `must be a whole number from 1 to ${LARGEST_PAGE}`,
    )
    .transform(Number)
    .default(usual);

/** Callers hand it back as it is, and it needs no escaping in a URL. */
export function toCursor(value: unknown): string {
  return Buffer.from(JSON.stringify(value)).toString('base64url');
}

export const cursorOf = <Schema extends z.ZodType>(schema: Schema) =>
  z.string().transform(
    checked((text) => {
      const result = schema.safeParse(unlessBad(() => parseJson(Buffer.from(text, 'base64url'))));
      if (!result.success) throw invalid('', 'is not a cursor that an earlier answer gave');
      return result.data;
    }),
  );
