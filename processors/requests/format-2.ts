// Formats 1 and 2 stored a request as a tree, with what it was getting in loose fields. Only the migration comes here.
import { inBatches, sumOf } from '../../src/collections.js';
import type { Amend, Pause } from '../../src/contract/types.js';
import type { Command } from '../../src/input/command.js';
import type { Migration } from '../../src/mongo/storage.js';
import { fromFormat1 } from './format-1.js';
import { requests } from './queries.js';
import {
  emptied,
  freshAttempt,
  isFilled,
  lackOf,
  type Notice,
  type Request,
  type RequestLine,
  type Terms,
} from './request.js';
import { CANCEL_LIFE_MS } from './rules/commands.js';
import { copiesByIsbn, copiesIn, withoutCopies } from './rules/copies.js';
import { dueAtOf } from './rules/decide.js';
import { dropDigests } from './rules/erasure.js';
import { MOST_TRIES } from './rules/setbacks.js';
import { toStored } from './stored.js';

export interface Format2 extends Omit<Request, 'acquisition' | 'change' | 'terms'> {
  terms: Terms & { among?: string };
  route: string[] | null;
  change: { command: Amend | Pause; added: RequestLine[]; hasRecalled: boolean } | null;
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
    route,
    terms: oldTerms,
    ...kept
  } = old;
  const { among, ...terms } = oldTerms;
  const named = [...old.parts, ...old.compensations].flatMap(({ packageId }) => packageId ?? []);
  // A cancel used to wait for ever.
  const intents = old.intents.map((it) =>
    it.command.kind === 'Cancel' ? { ...it, expiresAt: now + CANCEL_LIFE_MS } : { ...it, command: widened(it.command) },
  );
  const request: Request = {
    ...freshAttempt(old.attempt, [], now),
    ...kept,
    terms,
    intents,
    // A recovery left it at none.
    rounds: Math.max(old.rounds, Number(old.lines.some(({ sns }) => sns.length > 0))),
    packageIds: [...new Set([...old.packageIds, ...named])],
    change: change && { command: widened(change.command), phase: change.hasRecalled ? 'recalling' : 'acquiring' },
    acquisition: null,
    ...acquiring(old),
  };
  noteShortfalls(request, wasReserved);
  noteTimes(request);
  if (request.erasedAt !== null) dropDigests(request);
  const dueAt = Math.min(old.dueAt ?? Infinity, dueAtOf(request) ?? Infinity);
  return { ...request, dueAt: dueAt === Infinity ? null : dueAt };
}

function widened<Given extends Command>(command: Given): Given {
  return command.kind === 'Amend' || command.kind === 'Reoutbound' ? { ...command, warehouses: null } : command;
}

/** A confirm had no event of its own, unless it was deferred. */
function noteTimes(request: Request): void {
  const own = request.timeline.filter(({ attempt }) => attempt === request.attempt);
  const isConfirm = ({ type, command }: Notice) =>
    type === 'pending-merge' || (type === 'command-deferred' && command === 'confirm');
  request.reservedAt = own.find(({ type }) => type === 'reserved')?.at ?? null;
  request.confirmedAt = request.confirmed ? (own.find(isConfirm)?.at ?? request.since) : null;
}

/** A line and its part went on listing a copy that came short, and nothing told what a line still owed. */
function noteShortfalls(request: Request, wasReserved: boolean): void {
  const { terms, ending, timeline, attempt } = request;
  const waived = (line: RequestLine) =>
    line.shortage
      ? {
          ...line,
          waived: Math.min(line.shortage.missing, lackOf(line)),
          excused: line.shortage.refusedSns.map(({ sn }) => sn),
        }
      : line;
  if (terms.fill === 'partial' && wasReserved) request.lines = request.lines.map(waived);
  request.parts = request.parts.map((part) => {
    const gone = copiesIn(part.copies).filter(({ sn }) => part.missing.includes(sn));
    request.lines = withoutCopies(request, new Set(part.missing));
    const copies = copiesByIsbn(copiesIn(part.copies).filter(({ sn }) => !part.missing.includes(sn)));
    const lost = part.lost.concat(gone.map((copy) => ({ ...copy, offered: null })));
    // Its flags have no ids here, so whatever may have left in their place is left to a person.
    return {
      ...part,
      tries: gone.length > 0 ? MOST_TRIES : 0,
      copies,
      lost,
      news: part.news.map((it) => ({ ...it, flags: [] })),
    };
  });
  const wasCancelled = timeline.some((it) => it.attempt === attempt && it.type === 'cancel-failed');
  const isCut = request.parts.some(({ status }) => status === 'released');
  request.givenUp = wasCancelled || ending?.cancel ? 'cancel' : (ending ?? isCut) ? 'ending' : null;
}

function acquiring(old: Format2): Partial<Request> {
  const { state, lines, terms, change, route, awaitedMatches: awaited } = old;
  const fill = change && terms.fill === 'backorder' ? 'partial' : terms.fill;
  const sought = {
    fill,
    among: terms.warehouses,
    route,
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
  // It has given everything back, and surveys again.
  if (awaited === 0 && route === null)
    return {
      lines: lines.map(emptied),
      acquisition: { ...sought, phase: 'waiting', until: old.dueAt ?? old.since, lines: lines.map(emptied) },
    };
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
