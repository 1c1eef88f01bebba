// What must be true once all work has ended.
import { agrees } from '../../../apps/operations/audit/outcomes.js';
import type { Flag, Package } from '../../../processors/dispatch/package.js';
import type { BookRecord, Hold, Page } from '../../../processors/matching/records.js';
import { fromStored, type StoredRequest } from '../../../processors/requests/index.js';
import { groupBy, range, sumOf } from '../../../src/collections.js';
import { topicNames, type OutputTopic, type TopicValues } from '../../../src/contract/topics.js';
import type { LogRow } from '../../../src/contract/types.js';
import type { StoredDeadLetter } from '../../../src/engine/dead-letters.js';
import { codec, type Servers } from '../cluster.js';
import type { Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, Ledger, levelOf, poolOf } from './ledger.js';
import { UNDONE } from './stories.js';
import type { Witness } from './witness.js';

const OUTPUTS = ['events', 'log', 'outcomes', 'stockEvents', 'levels', 'deadLetters'] as const;

export interface Evidence extends Servers {
  world: World;
  upstream: Upstream;
  witness: Witness;
}

export function judgeAtRest(evidence: Evidence): void {
  const rows = [...new Map(published(evidence, 'log').map((row) => [row.logId, row])).values()];
  rows.sort((one, other) => one.sequence - other.sequence);
  checkPublishing(evidence);
  checkStock(evidence, rows);
  checkShipments(evidence, rows);
  checkDepartures(evidence, rows);
  checkParcels(evidence, rows);
  checkOutcomes(evidence, rows);
  checkCommands(evidence);
  checkOperations(evidence, rows);
  checkCallbacksAndBadRecords(evidence);
  checkDuels(evidence, rows);
  checkErasures(evidence);
}

function published<Name extends OutputTopic>({ broker }: Evidence, topic: Name): TopicValues[Name][] {
  const records = broker.topic(topic).partitions.flat();
  return records.map(({ value }) => codec.decode(topic, value) as TopicValues[Name]);
}

/** Each attempt that has ended has its rows, once, and they count the copies that the log says have left for it. */
function checkOutcomes(evidence: Evidence, rows: LogRow[]): void {
  const { world, database } = evidence;
  const requests = new Map(database.all<StoredRequest>('requests').map((it) => [it._id, fromStored(it)]));
  const all = [...new Map(published(evidence, 'outcomes').map((row) => [row.sequence + row.outcomeId, row])).values()];
  world.check(5, new Set(all.map(({ outcomeId }) => outcomeId)).size === all.length, () => 'a line has two outcomes');
  const outcomes = groupBy(all, attemptOf);
  const shipped = groupBy(
    rows.filter(({ movement }) => movement === 'shipped'),
    attemptOf,
  );
  const ends = published(evidence, 'events').filter(
    ({ type, state }) => type === state && [...UNDONE, 'shipped', 'partially-shipped'].includes(state),
  );
  for (const [attempt, [end]] of groupBy(ends, attemptOf)) {
    const own = outcomes.get(attempt) ?? [];
    const [told, left] = [sumOf(own, (row) => row.shipped), shipped.get(attempt)?.length ?? 0];
    const isRight =
      own.length > 0 && told === left && own.every(({ state, endedAt }) => state === end!.state && endedAt === end!.at);
    world.check(
      3,
      isRight,
      () => `${attempt} is ${end!.state} with ${left} copies, and its outcomes are ${JSON.stringify(own)}`,
    );
    outcomes.delete(attempt);
  }
  world.check(3, outcomes.size === 0, () => `${[...outcomes.keys()]} has outcomes and no end`);
  for (const row of all) {
    const hasTimes = row.shipped === 0 || (row.reservedAt !== null && row.confirmedAt !== null);
    world.check(
      'audit',
      hasTimes && agrees(row, requests.get(row.requestId)),
      () => `outcome-differs ${JSON.stringify(row)}`,
    );
  }
}

function checkPublishing({ world, broker, witness }: Evidence): void {
  const textOf = ({ value }: { value: Buffer | null }) => value!.toString('latin1');
  for (const topic of OUTPUTS) {
    const sent = new Set(broker.topic(topic).partitions.flat().map(textOf));
    const committed = new Set(witness.committed.filter((record) => record.topic === topic).map(textOf));
    world.check(
      4,
      [...committed].every((text) => sent.has(text)),
      () => `a record for ${topic} was never published`,
    );
    world.check(
      3,
      [...sent].every((text) => committed.has(text)),
      () => `${topic} has a record that was not committed`,
    );
  }
}

/** The published log, replayed, is the stored state; and the pools and the last levels show just its free copies. */
function checkStock(evidence: Evidence, rows: LogRow[]): void {
  const { world, database, witness, redis } = evidence;
  const replayed = new Ledger(world);
  for (const row of rows) replayed.enter(row);
  for (const sn of new Set([...database.collection('copies').keys(), ...replayed.copies.keys()])) {
    witness.compareWithStore(sn, replayed.copies.get(sn));
  }
  const holds = database.all<Hold>('holds');
  const taken = holds.flatMap((hold) => hold.copies.map((copy) => copy.sn));
  world.check(1, new Set(taken).size === taken.length, () => 'a copy is in two holds');
  for (const { _id, copies, waitingFor } of holds) {
    const isOver = waitingFor.length === 0 && copies.every((copy) => copy.status !== 'held');
    world.check(3, isOver, () => `${_id} outlives its attempt`);
  }

  // Compaction keeps each partition's last. After a repartition there can be two, and readers go by the version.
  const kept = evidence.broker.topic('levels').partitions.flatMap((records) => {
    const all = records.map(({ value }) => codec.decode('levels', value) as TopicValues['levels']);
    return [...new Map(all.map((level) => [levelOf(level), level])).values()];
  });
  const levels = new Map(kept.sort((one, other) => one.version - other.version).map((it) => [levelOf(it), it]));
  const pages = database.collection<Page>('pages');
  const books = database.all<BookRecord>('books');
  const pools = new Map(books.flatMap(({ _id: isbn, pools }) => pools.map((it) => [poolOf({ ...it, isbn }), it])));
  for (const { _id, backorders, claims } of books)
    world.check(3, backorders.length + claims.length === 0, () => `${_id} still has a backorder or a claim`);
  let pagesInUse = 0;
  for (const id of new Set([...rows.map(poolOf), ...pools.keys()])) {
    const pool = pools.get(id);
    const free = replayed.free().flatMap((row) => (poolOf(row) === id ? row.sn : []));
    const paged = pool?.pages.flatMap((page) => pages.get(page.id)?.listings ?? []) ?? [];
    const listed = [...(pool?.free ?? []), ...paged].map((listing) => listing.slice(9).split('\n')[0]!);
    world.check(
      2,
      listed.sort().join() === free.sort().join(),
      () => `${id} lists [${listed}], and [${free}] are free`,
    );
    const levelId = id.replace(/:[\w-]+/, '');
    const level = levels.get(levelId);
    const available = replayed.free(levelId).length;
    const isRight = (level?.available ?? 0) === available && !level?.backordered && !pool?.held;
    world.check(3, isRight, () => `${levelId} has ${available} free, and its last level is ${JSON.stringify(level)}`);
    pagesInUse += pool?.pages.length ?? 0;
  }
  world.check(3, pages.size === pagesInUse, () => 'a page belongs to no pool');
  world.check('progress', redis.dedup.size === 0, () => `the dedup set keeps ${[...redis.dedup.keys()]}`);
}

/** What the platform did is what the log, the packages and the requests say. */
function checkShipments({ world, database, platform, witness }: Evidence, rows: LogRow[]): void {
  const orders = platform.model.orders();
  const happened = orders.flatMap(({ packageId, status, items, shipments }) => {
    const stored = database.collection<Package>('packages').get(packageId)?.state;
    world.check(7, stored === status, () => `${packageId} is ${status} on the platform and ${stored} here`);
    const left = new Set(shipments.flatMap((shipment) => shipment.sns));
    const fateOf = (sn: string) => (left.has(sn) ? 'shipped' : 'quarantined');
    return status === 'shipped' ? items.map((it) => `${it.sn} ${fateOf(it.sn)} ${attemptOf(it)} ${packageId}`) : [];
  });
  const logged = rows
    .filter(({ movement, reason }) => movement === 'shipped' || reason === 'short-shipment')
    .map((row) => `${row.sn} ${row.movement} ${attemptOf(row)} ${row.packageId}`);
  // Those that went bad or left late are judged by `checkDepartures`.
  const odd = new Set(
    rows.flatMap(({ sn, reason }) => (/copy-withdrawn|substituted|by-mistake/.test(reason!) ? sn : [])),
  );
  for (const { sns, detail } of database.all<Flag>('flags'))
    if (detail.includes('written-off already')) for (const sn of sns) odd.add(sn);
  const plain = (all: string[]) =>
    all
      .filter((it) => !odd.has(it.split(' ')[0]!))
      .sort()
      .join();
  const agree = plain(happened) === plain(logged);
  world.check(7, agree || world.substitutes, () => `the platform says [${happened}], and the log [${logged}]`);

  const shipped = groupBy(
    rows.filter((row) => row.movement === 'shipped'),
    (row) => row.requestId,
  );
  for (const { _id, state, attempt, dueAt, intents } of database.all<StoredRequest>('requests').map(fromStored)) {
    world.check('progress', dueAt === null, () => `${_id} still has a timer`);
    world.check('progress', intents.length === 0, () => `a command of ${_id} waits for ever`);
    const last = witness.stories.events.get(_id)?.findLast((event) => event.type === event.state);
    const isTold = (last?.state ?? 'unknown') === state && (last?.attempt ?? 0) === attempt;
    world.check(3, isTold, () => `${_id} is ${state} in attempt ${attempt}, and was last announced as ${last?.state}`);
    const left = (shipped.get(_id) ?? []).map((row) => row.sn).sort();
    const ends = witness.stories.events
      .get(_id)
      ?.filter(({ type, state }) => type === state && state.endsWith('shipped'));
    const told = (ends ?? []).flatMap(({ lines }) => lines.flatMap((line) => line.sns)).sort();
    world.check(7, told.join() === left.join(), () => `${_id} is ${state} with [${told}], and [${left}] left`);
  }
}

/** Whichever copies the pickers took: each is recorded or flagged, and none is on sale unless it came back. */
function checkDepartures({ world, database, platform, witness }: Evidence, rows: LogRow[]): void {
  const { ledger } = witness;
  const flags = database.all<Flag>('flags').filter(({ reason }) => reason === 'foreign-sn');
  const byPackage = groupBy(rows, (row) => row.packageId);
  const departures = new Map<string, number>();
  for (const { packageId, items, shipments } of platform.model.orders()) {
    const left = shipments.flatMap(({ sns }) => sns);
    const logged = (movement: string) => byPackage.get(packageId)?.filter((row) => row.movement === movement) ?? [];
    const shipped = logged('shipped').map((row) => row.sn);
    const flagged = flags.flatMap((flag) => (flag.packageId === packageId ? flag.sns : []));
    const agree =
      shipped.every((sn) => left.includes(sn)) && left.every((sn) => shipped.includes(sn) || flagged.includes(sn));
    world.check(9, agree, () => `[${left}] left in ${packageId}, and the log says [${shipped}]`);
    const isLate = witness.leftLate.has(packageId);
    const isExplained =
      logged('quarantined').filter(({ sn }) => !left.includes(sn)).length <=
      items.length - shipped.length + Number(isLate);
    world.check(9, isExplained, () => `a copy of ${packageId} is in quarantine for no reason`);
    // Only a copy that is not where the records have it can fail to fit.
    const wasMoved = (sn: string) =>
      rows.some((row) => row.sn === sn && row.operationId && row.movement !== 'received');
    const unfit = left.filter((sn) => !shipped.includes(sn) && !wasMoved(sn) && !items.some((it) => wasMoved(it.sn)));
    world.check(9, !world.calm || unfit.length === 0, () => `[${unfit}] of ${packageId} were not exchanged`);
    for (const sn of left) departures.set(sn, (departures.get(sn) ?? 0) + 1);
  }
  for (const [sn, count] of departures) {
    const isOnSale = ledger.copies.get(sn)?.status === 'available';
    // A copy that was written off before the news came is only flagged. An operator's later restore says that it is back.
    const restores = rows.filter((row) => row.sn === sn && row.movement === 'restored' && row.operationId !== null);
    const vouchedFor = flags.filter(
      ({ sns, detail, at }) =>
        sns.includes(sn) && detail.includes('written-off already') && restores.some((row) => row.at > at),
    );
    const returns = Math.max(ledger.returnsOf(sn) + vouchedFor.length, platform.keeper?.returnsOf(sn) ?? 0);
    world.check(9, !isOnSale || returns >= count, () => `${sn} has left and is on sale`);
  }
}

/** Each copy that left is announced once, with the parcel that the platform has it in. So is each return. */
function checkParcels({ world, platform, witness }: Evidence, rows: LogRow[]): void {
  const events = [...witness.stories.events.values()].flat();
  const real = platform.model
    .orders()
    .flatMap(({ packageId, shipments }) =>
      shipments.flatMap((it) => it.sns.map((sn) => `${packageId} ${it.trackingNumber} ${sn}`)),
    );
  const told = new Map<string, string>();
  for (const { requestId, sns, packages } of events.filter(({ type }) => type === 'parcel-shipped')) {
    for (const what of sns.map((sn) => `${packages[0]!.packageId} ${packages[0]!.trackingNumbers} ${sn}`)) {
      world.check(3, real.includes(what) && !told.has(what), () => `${requestId} was wrongly told of ${what}`);
      told.set(what, requestId);
    }
  }
  for (const { requestId, packageId, trackingNumber, sn } of rows.filter(({ movement }) => movement === 'shipped')) {
    const isTold = told.get(`${packageId} ${trackingNumber} ${sn}`) === requestId;
    world.check(3, isTold, () => `${requestId} was not told that ${sn} left`);
  }
  const returned = events.flatMap(({ type, requestId, sns }) => (type === 'returned' ? `${requestId} ${sns}` : []));
  const restocked = rows.flatMap(({ movement, requestId, sn }) =>
    movement === 'restocked' ? `${requestId} ${sn}` : [],
  );
  const agree = returned.sort().join() === restocked.sort().join();
  world.check(3, agree, () => `[${restocked}] came back, and [${returned}] were announced`);
}

function checkCommands({ world, database, upstream, witness: { stories, turnedAway } }: Evidence): void {
  for (const { requestId, command, commandId, source, ...rest } of upstream.commands) {
    const stored = database.collection<StoredRequest>('requests').get(requestId);
    const request = stored && fromStored(stored);
    const events = stories.events.get(requestId) ?? [];
    const answered = (type: string) => events.some((event) => event.type === type && event.commandId === commandId);
    const it = (what: string) => () => `${command} ${commandId} of ${requestId} ${what}`;
    const answer = request?.answers.find((answer) => answer.commandId === commandId);
    // Its reserve was refused.
    if (request?.state === 'unknown' && events.some(({ reason }) => reason === 'hold-too-long')) continue;
    if (source !== upstream.reserves.get(requestId)!.source) {
      world.check(
        5,
        turnedAway.has(commandId!) || answered('command-refused'),
        it('came from another source and was not refused'),
      );
      continue;
    }
    world.check(4, answer && request?.state !== 'unknown', it('left no trace'));
    if (!request) continue;
    if (commandId) world.check(4, answer?.outcome !== 'deferred', it('waits for ever'));
    if ('metadata' in rest) {
      // An erased request knows its reserve by the source and the id alone.
      const wasErased = events.some(({ type }) => type === 'erased');
      const isTheOne = wasErased || Object.keys(rest.metadata).length === request.terms.metadata.length;
      world.check(5, isTheOne || answered('command-refused'), it('has other content and was not refused'));
    } else if (command === 'reoutbound' && rest.attempt === request.attempt) {
      // A cancel of an earlier attempt drops it too, if it was waiting then.
      const wasRefused = events.some(
        (it) => it.command === command && it.commandId === commandId && it.reason === 'attempt-ended',
      );
      const wasDropped = range(request.attempt)
        .filter((index) => index + 1 === request.attempt || wasRefused)
        .flatMap((index) => stories.sent('cancel', { requestId, attempt: index + 1 }))
        .some((it) => it.everyAttempt || it.dropWaiting);
      // An erase refuses one that waits. A later one with an address leaves the request unerased again.
      const wasErased =
        request.erasedAt || (answered('command-refused') && events.some(({ type }) => type === 'erased'));
      const hasLeft = request.givenUp === 'late-shipment' && answered('command-refused');
      world.check(
        4,
        !UNDONE.includes(request.state) || wasDropped || wasErased || hasLeft,
        it('never started an attempt'),
      );
    } else if (command === 'cancel' && rest.attempt === request.attempt && !UNDONE.includes(request.state)) {
      world.check(
        4,
        events.some((event) => event.type === 'cancel-failed'),
        it('neither worked nor failed'),
      );
    }
  }
}

function checkOperations({ world, upstream, witness }: Evidence, rows: LogRow[]): void {
  const idOf = (it: { sn: string; operationId: string | null }) => `${it.sn} ${it.operationId}`;
  const events = groupBy(witness.stockEvents, idOf);
  const effects = groupBy(
    rows.filter((row) => row.operationId !== null || row.movement === 'received'),
    idOf,
  );
  for (const sent of upstream.operations) {
    const id = idOf(sent);
    const all = events.get(id) ?? [];
    const answers = all.filter((event) => event.operation === sent.operation);
    world.check(4, answers.length > 0, () => `${sent.operation} ${id} was not answered`);
    const outcomes = new Set(answers.map(({ eventId, outcome, reason }) => `${eventId} ${outcome} ${reason}`));
    world.check(5, sent.operationId === null || outcomes.size <= 1, () => `${id} was answered [${[...outcomes]}]`);
    const applied = new Set(all.filter(({ outcome }) => outcome === 'applied').map(({ eventId }) => eventId)).size;
    const moves = effects.get(id)?.length ?? 0;
    world.check(
      5,
      applied <= 1 && moves === (sent.sn ? applied : 0),
      () => `${id} was applied ${applied} times, with ${moves} rows`,
    );
    if (answers[0]?.outcome === 'refused') world.count(`stock refused: ${answers[0].reason}`);
  }
}

function checkCallbacksAndBadRecords({ world, database, upstream }: Evidence): void {
  const flags = database.all<Flag>('flags');
  for (const { reason } of flags) world.count(`flag: ${reason}`);
  for (const { callbackId, packageId, orderId } of upstream.callbacks) {
    const parcel = database.collection<Package>('packages').get(packageId);
    const isKept =
      parcel?.orderId === orderId
        ? parcel.callbacks.some(({ id }) => id === callbackId)
        : flags.some((flag) => flag.callback?.callbackId === callbackId);
    world.check(4, isKept, () => `callback ${callbackId} left no trace`);
  }
  const names = topicNames(null);
  const letters = database.all<StoredDeadLetter>('deadLetters').map((it) => `${it.topic}/${it.partition}/${it.offset}`);
  const bad = upstream.badRecords.map((it) => `${names[it.topic]}/${it.partition}/${it.offset}`);
  world.check(
    4,
    letters.sort().join() === bad.sort().join(),
    () => `[${bad}] were bad, and [${letters}] are dead letters`,
  );
  if (letters.length > 0) world.count('dead letter');
}

/** No address is left where an erased attempt, or an earlier one, has been. */
function checkErasures({ world, database, witness }: Evidence): void {
  const erasedUpTo = (id: string) => witness.stories.events.get(id)?.findLast(({ type }) => type === 'erased')?.attempt;
  const isErased = (requestId: string, attempt: number) => attempt <= (erasedUpTo(requestId) ?? -1);
  const requests = database
    .all<StoredRequest>('requests')
    .map(fromStored)
    .filter(({ _id, attempt }) => isErased(_id, attempt));
  const packages = database
    .all<Package>('packages')
    .filter(({ parts }) => parts.some(({ requestId, attempt }) => isErased(requestId, attempt)));
  for (const { _id, terms, answers } of requests) {
    const telling = answers.filter(
      ({ kind, outcome }) => /Reserve|Amend|Reoutbound/.test(kind!) && outcome !== 'deferred',
    );
    world.check(
      'erasure',
      [terms, ...telling].every(({ digest }) => !digest),
      () => `${_id} has a digest of its address`,
    );
  }
  // A command that came after the erasure may wait with an address of its own.
  for (const stored of [...requests.map((request) => ({ ...request, intents: [] })), ...packages])
    world.check('erasure', !JSON.stringify(stored).includes('Example Street'), () => `${stored._id} has its address`);
}

function checkDuels({ world, upstream, witness }: Evidence, rows: LogRow[]): void {
  const lostBooks = new Set(rows.filter(({ reason }) => reason === 'shipped-by-mistake').map(({ isbn }) => isbn));
  for (const rivals of upstream.duels) {
    // A picker may send the only copy to somebody else.
    if (upstream.reserves.get(rivals[0])!.lines.some(({ isbn }) => lostBooks.has(isbn))) continue;
    const events = rivals.flatMap((id) => witness.stories.events.get(id) ?? []);
    if (events.some(({ reason }) => reason === 'warehouse-closed')) continue;
    const isWon = events.some((event) => event.type === 'reserved');
    world.check(8, isWon, () => `${rivals.join(' and ')} both lost the last copies`);
    if (isWon && rivals.every((id) => witness.matches.contended.has(id))) world.count('duel won after contention');
  }
}
