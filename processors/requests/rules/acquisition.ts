// The one way in which a request gets copies, whether for a reserve, an amend, a move or a copy that it has lost.
import { groupBy } from '../../../src/collections.js';
import type { Copies, Fill, Match, Matched, MatchedLine } from '../../../src/contract/types.js';
import { obstacle } from '../../../src/obstacles.js';
import { emptied, isFilled, isMakingGood, lackOf, requestLines, type Acquisition, type Request } from '../request.js';
import type { RequestLine, Sought } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesOf, snsIn, withCopies } from './copies.js';
import { candidatesFor, isUsable, maySpread, planRoute, whyNoWarehouse } from './routing.js';
import { HOPELESS, lackingLine, namedLacking } from './wants.js';

/** Matching may have to read each book, and the request's neighbours queue behind what it has asked. */
const LINES_PER_SURVEY = 1_000;
const FIRST_WAIT_MS = 25;
/** Those that have copies are few, and others wait for them. Those that have none may be thousands. */
const USUAL_WAIT_MS = { withCopies: 100, without: 1_600 };
/** After so many waits, the rival is itself waiting for something slow, such as a platform that is away. */
const USUAL_WAITS = 50;
export const LONGEST_WAIT_MS = 5_000;

const isContended = ({ shortage }: RequestLine) => shortage?.reason === 'contended';
const hasLostNamed = (line: RequestLine) => !line.shortage && namedLacking(line, line.sns).length > 0;

/** Notes books that the request lacks. It asks for them once matching has answered all else. */
export function matchAgain({ request }: RequestContext, books: { isbn: string }[]): void {
  if (books.length > 0) request.toMatch = [...new Set([...request.toMatch, ...books.map(({ isbn }) => isbn)])];
}

/** Sets out to get what these lines lack. Whoever began it takes the lines once it is `done`, and then ends it. */
export function beginAcquisition(context: RequestContext, wanting: RequestLine[]): void {
  const { request } = context;
  const lines = requestLines(wanting.map(lackingLine));
  const [fill, among] = [fillFor(request), candidatesFor(request, context.warehouses)];
  // A backorder that asks again must reach its queues, which a survey does not.
  const needsSurvey = isMove(request) || (among.length > 1 && !(fill === 'backorder' && request.rounds > 0));
  ask(context, {
    lines,
    fill,
    among,
    route: needsSurvey ? null : among,
    expectsWhole: false,
    hasClaims: false,
    upTo: null,
    waits: 0,
  });
}

/** Call it after any release, since rivals take this for the last word. */
export function withdrawClaims(context: RequestContext, { lines, hasClaims }: Sought): void {
  if (hasClaims) tellDecided(context, lines);
}

export function tellDecided(context: RequestContext, books: { isbn: string }[]): void {
  for (const { key, items } of context.byPartition(books)) {
    const isbns = items.map(({ isbn }) => isbn);
    context.out.push({ to: 'matching', key, value: { kind: 'Decided', requestId: context.request._id, isbns } });
  }
}

export function endAcquisition(context: RequestContext): void {
  const { acquisition } = context.request;
  context.request.acquisition = null;
  if (acquisition) withdrawClaims(context, acquisition);
}

export function awaitsAnswers(
  acquisition: Acquisition | null,
): acquisition is Extract<Acquisition, { awaited: number }> {
  return acquisition?.phase === 'surveying' || acquisition?.phase === 'taking';
}

export function onMatched(context: RequestContext, { lines: answers }: Matched): void {
  const { acquisition } = context.request;
  if (!awaitsAnswers(acquisition)) return;
  const { phase, awaited } = acquisition;
  const lines = phase === 'taking' ? receive(context, acquisition.lines, answers) : offered(acquisition.lines, answers);
  context.request.acquisition = { ...acquisition, lines, awaited: awaited - 1 };
}

export function advanceAcquisition(context: RequestContext, acquisition: Acquisition): void {
  const { lines, fill, among, route, noWarehouse, expectsWhole, hasClaims, upTo, waits } = acquisition;
  const sought = { lines, fill, among, route, noWarehouse, expectsWhole, hasClaims, upTo, waits };
  switch (acquisition.phase) {
    case 'surveying':
      return acquisition.awaited === 0 ? afterSurvey(context, sought) : undefined;
    case 'taking':
      return acquisition.awaited === 0 ? afterTaking(context, sought) : undefined;
    case 'waiting':
      return acquisition.until <= context.now ? ask(context, sought) : undefined;
    case 'done':
      return;
  }
}

const isMove = ({ change }: Request) => change?.command.kind === 'Move';

/** An amend joins no queue until it is certain. */
function fillFor(request: Request): Fill {
  const { terms, change } = request;
  if (change) return terms.fill === 'all' || isMove(request) ? 'all' : 'partial';
  return terms.fill === 'all' && isMakingGood(request) ? 'partial' : terms.fill;
}

/** Without a route, it asks what each warehouse could give. One that was chosen for having everything must give it. */
function ask(context: RequestContext, sought: Sought): void {
  const { request, warehouses: known } = context;
  const { _id: requestId, attempt, terms, startedAt, change } = request;
  const { businessType, source, warehouse, condition, supplier } = terms;
  const { among, route } = sought;
  const wanted = route ?? among;
  const warehouses = wanted.length === 1 && wanted[0] === warehouse ? [] : wanted;
  // An unknown warehouse may have its first copy by the time that this is read.
  const avoid = wanted.filter((name) => known.find(name) && !isUsable(request, known, name));
  // A line for nothing takes a backorder out of its queue.
  const asked = route ? sought.lines.filter((line) => line.quantity === 0 || !isFilled(line)) : nextToSurvey(sought);
  const groups = context.byPartition(asked);
  const [fill, survey] = [sought.expectsWhole ? 'all' : sought.fill, route === null];
  const watches = request.watches && fill === 'backorder';
  if (fill === 'backorder') {
    const shut = wanted.flatMap((name) => (known.isOpen(name) ? [] : obstacle('warehouse', name)));
    request.obstacles = [...new Set([...request.obstacles, ...shut])];
  }
  const keepsWhatItGets =
    !change && (fill === 'partial' || (groups.length === 1 && asked.length === sought.lines.length));
  const tentative = !survey && !keepsWhatItGets;
  const upTo = tentative ? sought.upTo : null;
  const round = survey ? 1 : ++request.rounds;
  for (const { key, items } of groups) {
    const value: Match = {
      kind: 'Match',
      requestId,
      attempt,
      round,
      startedAt,
      fill,
      businessType,
      source,
      warehouse,
      warehouses,
      condition,
      supplier,
      survey,
      tentative,
      upTo,
      avoid,
      watches,
      isPatient: fill === 'partial' && !change && isMakingGood(request),
      lines: items.map(lackingLine),
    };
    context.out.push({ to: 'matching', key, value });
  }
  const phase = survey ? 'surveying' : 'taking';
  request.acquisition = { phase, awaited: groups.length, ...sought };
  request.acquisition.hasClaims ||= tentative;
  request.acquisition.noWarehouse = whyNoWarehouse(request, known, among);
}

function nextToSurvey({ lines }: Sought): RequestLine[] {
  const rest = lines.filter(({ offers }) => !offers);
  if (rest.length <= LINES_PER_SURVEY) return rest;
  const isbns = new Set(rest.slice(0, LINES_PER_SURVEY).map(({ isbn }) => isbn));
  return rest.filter(({ isbn }) => isbns.has(isbn));
}

function afterSurvey(context: RequestContext, sought: Sought): void {
  const { request } = context;
  if (sought.lines.some(({ offers }) => !offers)) return ask(context, sought);
  const { terms } = request;
  const { route, needs } = planRoute(sought.lines, sought.among, maySpread(request));
  const expectsWhole = !terms.split && needs === 1;
  const lines = sought.lines.map(emptied);
  // To take some and give them back would only wake those who watch these books, and itself among them.
  if (isMove(request) && needs === Infinity) return void (request.acquisition = { phase: 'done', ...sought, lines });
  const couldBeWhole = (_: string, index: number) =>
    sought.lines.every((line) => isContended(line) || (line.offers?.[index] ?? 0) >= line.quantity);
  if (sought.fill === 'all' && !terms.split && !expectsWhole && sought.among.some(couldBeWhole))
    return wait(context, { ...sought, lines });
  ask(context, { ...sought, lines, expectsWhole, route: expectsWhole ? route.slice(0, 1) : route });
}

function afterTaking(context: RequestContext, sought: Sought): void {
  const { request } = context;
  const lacking = sought.lines.filter((line) => !isFilled(line));
  const isGone = lacking.some((line) => line.shortage && !isContended(line));
  // A rival was quicker, and another warehouse may still have everything.
  if (isGone && sought.expectsWhole)
    return wait(context, { ...giveWay(context, sought, ''), route: null, expectsWhole: false, upTo: null });
  if (sought.fill === 'partial' && !sought.expectsWhole && lacking.some(isContended)) return wait(context, sought);
  // A backorder that has just lost a named copy may be rejected for it, so its other copies stay claims.
  const mayBeHopeless = sought.fill === 'backorder' && sought.hasClaims && lacking.some(hasLostNamed);
  if (mayBeHopeless && !lacking.some(({ shortage }) => HOPELESS.includes(shortage?.reason ?? '')))
    return ask(context, sought);
  if (isGone || lacking.length === 0 || (sought.fill !== 'all' && !sought.expectsWhole)) {
    const { noWarehouse: cause } = sought;
    const explained = (line: RequestLine): RequestLine => {
      if (isContended(line)) return { ...line, shortage: null };
      return cause && line.shortage?.reason === 'out-of-stock'
        ? { ...line, shortage: { ...line.shortage, reason: cause } }
        : line;
    };
    request.acquisition = { phase: 'done', ...sought, lines: sought.lines.map(explained) };
    return;
  }
  const [upTo = null] = lacking.flatMap((line) => (isContended(line) ? line.isbn : [])).sort();
  if (upTo === null) return ask(context, { ...sought, upTo });
  wait(context, { ...giveWay(context, sought, upTo), upTo });
}

/** Whoever waits for a book keeps only those with lower ISBNs, so requests never wait for each other in a circle. */
function giveWay(context: RequestContext, sought: Sought, fromIsbn: string): Sought {
  const given = sought.lines.filter(({ isbn }) => isbn >= fromIsbn && isbn <= (sought.upTo ?? isbn));
  const copies = snsIn(given).length;
  context.giveBack(given, 'contended');
  if (copies > 0)
    context.compensate({ action: 'release-copies', cause: 'contended', part: null, packageId: null, copies });
  withdrawClaims(context, { ...sought, lines: given });
  return { ...sought, lines: sought.lines.map((line) => (line.isbn >= fromIsbn ? emptied(line) : line)) };
}

function wait({ request, now }: RequestContext, sought: Sought): void {
  const usual = USUAL_WAIT_MS[sought.lines.some(({ sns }) => sns.length > 0) ? 'withCopies' : 'without'];
  const slower = Math.ceil((sought.waits + 1) / USUAL_WAITS);
  const until = now + Math.min(FIRST_WAIT_MS * 4 ** sought.waits, usual * slower, LONGEST_WAIT_MS);
  request.acquisition = { phase: 'waiting', until, ...sought, waits: sought.waits + 1 };
}

/** Gives each answer once, to its line. */
function takerOf<Answer extends Given>(answers: Answer[]) {
  const byBook = groupBy(answers, ({ isbn }) => isbn);
  return {
    take: (line: RequestLine): Answer | undefined => {
      const ofBook = byBook.get(line.isbn);
      const index =
        ofBook?.findIndex(({ grades }) => grades === line.grades || areSameGrades(grades, line.grades)) ?? -1;
      return index < 0 ? undefined : ofBook?.splice(index, 1)[0];
    },
    rest: () => [...byBook.values()].flat(),
  };
}

const areSameGrades = (one: string[] = [], other: string[] = []) =>
  one.length === other.length && one.every((grade, index) => grade === other[index]);

function offered(lines: RequestLine[], answers: MatchedLine[]): RequestLine[] {
  const { take } = takerOf(answers);
  return lines.map((before) => {
    const answer = take(before);
    if (!answer) return before;
    const line = emptied(before);
    line.shortage = answer.shortage;
    line.offers = answer.offers;
    return line;
  });
}

type Given = Pick<RequestLine, 'isbn' | 'grades' | 'sns' | 'origins'> &
  Partial<Pick<RequestLine, 'shortage' | 'elsewhere'>>;

/** Adds copies to the lines that they are for. What a line no longer lacks goes back. */
export function receive(context: RequestContext, lines: RequestLine[], answers: Given[]): RequestLine[] {
  const { terms } = context.request;
  const { take, rest } = takerOf(answers);
  const spare: Copies[] = [];
  let taken = 0;
  const received = lines.map((before) => {
    const answer = take(before);
    if (!answer) return before;
    taken++;
    let line = emptied(before);
    line.sns = before.sns.length > 0 ? before.sns.concat(answer.sns) : answer.sns;
    if (before.origins ?? answer.origins?.length)
      line.origins = before.origins?.concat(answer.origins ?? []) ?? answer.origins;
    // No other copy takes the place of a named one.
    const kept = (before.waived ?? 0) + namedLacking(before, line.sns).length;
    const room = Math.max(before.sns.length, line.quantity - kept);
    if (line.sns.length > room) {
      spare.push({ isbn: line.isbn, sns: line.sns.slice(room) });
      line = withCopies(line, copiesOf([line], terms).slice(0, room), terms);
    }
    if (before.waived) line.waived = before.waived;
    if (before.excused) line.excused = before.excused;
    if (isFilled(line)) return line;
    const { shortage = before.shortage, elsewhere } = answer;
    if (shortage) line.shortage = { ...shortage, missing: Math.min(shortage.missing, lackOf(line)) };
    if (elsewhere?.length) line.elsewhere = elsewhere;
    return line;
  });
  if (spare.length > 0 || taken < answers.length) context.giveBack([...spare, ...rest()], 'not-needed');
  return received;
}
