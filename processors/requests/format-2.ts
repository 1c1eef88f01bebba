// Formats 1 and 2 stored a request as a tree, with what it was getting in loose fields. Only the migration comes here.
import { inBatches, sumOf } from '../../src/collections.js';
import type { Migration } from '../../src/mongo/storage.js';
import { fromFormat1 } from './format-1.js';
import { requests } from './queries.js';
import { emptied, isFilled, lackOf, type Change, type Request, type RequestLine, type Terms } from './request.js';
import { CANCEL_LIFE_MS } from './rules/commands.js';
import { dueAtOf } from './rules/decide.js';
import { dropDigests } from './rules/erasure.js';
import { toStored } from './stored.js';

export interface Format2 extends Omit<Request, 'acquisition' | 'change' | 'terms'> {
  terms: Terms & { among?: string };
  change: (Pick<Change, 'command'> & { added: RequestLine[]; hasRecalled: boolean }) | null;
  wasReserved: boolean;
  expectsWhole?: boolean;
  retries: number;
  olderRival: boolean;
  awaitedMatches: number;
  recovery?: unknown;
}

export function fromFormat2(old: Format2, now: number): Request {
  const {
    change,
    wasReserved,
    expectsWhole,
    retries,
    olderRival,
    awaitedMatches,
    recovery,
    terms: oldTerms,
    ...kept
  } = old;
  const { among, ...terms } = oldTerms;
  const named = [...old.parts, ...old.compensations].flatMap(({ packageId }) => packageId ?? []);
  // A cancel used to wait for ever.
  const intents = old.intents.map((it) =>
    it.command.kind === 'Cancel' ? { ...it, expiresAt: now + CANCEL_LIFE_MS } : it,
  );
  const request: Request = {
    ...kept,
    terms,
    intents,
    // A recovery left it at none.
    rounds: Math.max(old.rounds, Number(old.lines.some(({ sns }) => sns.length > 0))),
    packageIds: [...new Set([...old.packageIds, ...named])],
    change: change && { command: change.command, phase: change.hasRecalled ? 'recalling' : 'acquiring' },
    acquisition: null,
    ...acquiring(old),
  };
  if (request.erasedAt !== null) dropDigests(request);
  const dueAt = Math.min(old.dueAt ?? Infinity, dueAtOf(request) ?? Infinity);
  return { ...request, dueAt: dueAt === Infinity ? null : dueAt };
}

function acquiring(old: Format2): Partial<Request> {
  const { state, lines, terms, change, route, awaitedMatches: awaited } = old;
  const sought = {
    expectsWhole: terms.fill === 'all' && Boolean(old.expectsWhole),
    hasClaims: true,
    upTo: null,
    waits: 0,
  };
  const phase = route === null ? 'surveying' : 'taking';
  if (change)
    return {
      acquisition: { ...sought, lines: change.added, ...(awaited > 0 ? { phase, awaited } : { phase: 'done' }) },
    };
  if (state !== 'matching' || old.ending) return {};
  if (awaited === 0) {
    // Its timer, or an answer that is on its way, has it ask again.
    const toMatch = [...new Set([...old.toMatch, ...lines.map(({ isbn }) => isbn)])];
    return { toMatch, deadline: old.toMatch.length > 0 ? old.deadline : null };
  }
  // Copies that nobody was told of can still go to a rival.
  if (route === null || (terms.fill === 'all' && !old.wasReserved))
    return { lines: lines.map(emptied), acquisition: { ...sought, phase, awaited, lines } };
  const lacking = lines.filter((line) => !isFilled(line)).map(lackingPart);
  return { acquisition: { ...sought, phase, awaited, lines: lacking } };
}

function lackingPart(line: RequestLine): RequestLine {
  const named = line.named.filter((sn) => !line.sns.includes(sn));
  return { ...emptied({ ...line, quantity: lackOf(line), named }), shortage: line.shortage };
}

const COPIES_PER_WRITE = 50_000;
const UNMIGRATED = { body: { $exists: false } };

export const compactRequests: Migration = {
  format: 3,
  description: 'store each request as its indexed fields and one body',
  count: (db) => requests(db).countDocuments(UNMIGRATED),
  async *run(db) {
    const found = requests(db).find<Format2>(UNMIGRATED, { hint: '_id_', batchSize: 100 });
    const weigh = ({ lines, timeline }: Format2) => 100 + timeline.length + sumOf(lines, ({ sns }) => 1 + sns.length);
    for await (const batch of inBatches(found, COPIES_PER_WRITE, weigh)) {
      const migrated = batch.map((old) => toStored(fromFormat2(fromFormat1(old), Date.now())));
      await requests(db).bulkWrite(
        migrated.map((it) => ({ replaceOne: { filter: { _id: it._id }, replacement: it } })),
      );
      yield batch.length;
    }
  },
};
