import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import type { Db } from 'mongodb';
import { LIMITS } from '../../../src/contract/limits.js';
import { INPUT_OF, schemaOf, type InputTopic, type ProcessorName } from '../../../src/contract/topics.js';
import { within } from '../../../src/deadline.js';
import type { Deployment } from '../../../src/deployment.js';
import { EMPTIED, type StoredDeadLetter } from '../../../src/engine/dead-letters.js';
import { ActionNeeded } from '../../../src/errors.js';
import { BadInput, unlessBad } from '../../../src/input/bad-input.js';
import { parseCallback, toCallbackRecord } from '../../../src/input/callback.js';
import { identifyCommand } from '../../../src/input/command.js';
import { id as anId, read } from '../../../src/input/fields.js';
import { RecordDecoder } from '../../../src/input/record.js';
import { parseStockOperation } from '../../../src/input/stock-operation.js';
import { countUnresolved, newestFirst, timesOf, type ListOptions } from '../../../src/mongo/worklist.js';
import { changeAsOperator } from '../../../src/operator-step.js';
import { iso } from '../../../src/time.js';

export type DeadLetterSummary = ReturnType<typeof summaryOf>;
export type DeadLetterView = ReturnType<typeof viewOf>;

const REGISTRY_PATIENCE_MS = 1_000;
/** Longer than a send keeps trying. */
const CLAIM_MS = 60_000;

const deadLetters = (db: Db) => db.collection<StoredDeadLetter>('deadLetters');

export const countDeadLetters = (db: Db) => countUnresolved(deadLetters(db));

/** Newest first, and without their bytes. */
export async function listDeadLetters(db: Db, options: ListOptions = {}): Promise<DeadLetterSummary[]> {
  const letters = newestFirst(deadLetters(db), options).project<StoredDeadLetter>({ key: 0, value: 0 });
  return (await letters.toArray()).map(summaryOf);
}

export async function findDeadLetter(db: Db, id: string): Promise<DeadLetterView | null> {
  const letter = await deadLetters(db).findOne({ _id: id });
  return letter && viewOf(letter);
}

/** Dismissing it again keeps the first time. */
export function dismissDeadLetter(deployment: Deployment, id: string) {
  return edit(deployment, id, (letter) => {
    if (letter.resolvedAs === 'replayed')
      throw new ActionNeeded(`Already replayed. Dead letter ${id} is left as it is.`);
    return closed(unclaimed(letter), 'dismissed');
  });
}

const closed = (letter: StoredDeadLetter, resolvedAs: 'dismissed' | 'replayed'): StoredDeadLetter =>
  letter.resolvedAt === null ? { ...letter, ...EMPTIED, claim: null, resolvedAt: Date.now(), resolvedAs } : letter;

function unclaimed(letter: StoredDeadLetter, by?: string): StoredDeadLetter {
  const { _id, claim, resolvedAt } = letter;
  if (resolvedAt !== null || !claim || claim.by === by || claim.until < Date.now()) return letter;
  throw new ActionNeeded(
    `A replay of dead letter ${_id} has begun. If it is still here at ${iso(claim.until)}, try again.`,
  );
}

async function edit(deployment: Deployment, id: string, change: (letter: StoredDeadLetter) => StoredDeadLetter) {
  const letter = await changeAsOperator<StoredDeadLetter>(deployment, 'deadLetters', id, (it) => it && change(it));
  if (!letter) throw noSuchDeadLetter(id);
  return summaryOf(letter);
}

/** Sends the record to its topic again, and resolves the letter. One that is still bad comes back as a new letter. */
export async function replayDeadLetter(
  deployment: Deployment,
  id: string,
  correctedValue?: Buffer | string,
): Promise<DeadLetterSummary> {
  const { db, gateway } = deployment;
  const letter = await deadLetters(db).findOne({ _id: id });
  if (!letter) throw noSuchDeadLetter(id);
  const refusal = (why: string) => new ActionNeeded(`Dead letter ${id} cannot be replayed: ${why}`);
  const topic = INPUT_OF[letter.processor as ProcessorName];
  if (!topic || gateway.names[topic] !== letter.topic) {
    throw refusal(`it came from ${letter.topic}, an inbox that only the service may write to. Dismiss it.`);
  }
  // A receive or a cancel without an id of its own could take effect a second time.
  function refuseResolved({ resolvedAt, resolvedAs }: StoredDeadLetter): void {
    if (resolvedAt !== null)
      throw refusal(`it was ${resolvedAs === 'erased' ? 'erased' : 'replayed or dismissed before'}.`);
  }
  refuseResolved(letter);
  if (letter.truncated && correctedValue === undefined) {
    throw refusal('it was too large to keep whole. Give a corrected value, or dismiss it.');
  }
  const value = correctedValue === undefined ? letter.value : Buffer.from(correctedValue);
  if (value && value.length > LIMITS.recordBytes) {
    throw refusal(`its value exceeds ${LIMITS.recordBytes} bytes. Give a smaller one, or dismiss it.`);
  }
  const key = (await rightKey(deployment, topic, value)) ?? letter.key;
  // Claimed, sent and only then closed: a crash leaves a letter to look at again, and never a lost record.
  const by = randomUUID();
  await edit(deployment, id, (it) => {
    refuseResolved(it);
    return { ...unclaimed(it, by), claim: { by, until: Date.now() + CLAIM_MS } };
  });
  await gateway.sendBytes(topic, [{ key, value }]);
  return edit(deployment, id, (it) => closed(it, 'replayed'));
}

export function noSuchDeadLetter(id: string): ActionNeeded {
  return new ActionNeeded(`There is no dead letter ${JSON.stringify(id)}.`);
}

const KEY_OF: Record<InputTopic, (value: unknown) => string | null> = {
  commands: (value) => identifyCommand(value)?.requestId ?? null,
  stock: (value) => parseStockOperation(value, { shopEans: true }).isbn,
  callbacks: (value) => toCallbackRecord(parseCallback(value), '').packageId,
};

/** Null when the value is too bad to tell. */
async function rightKey({ gateway }: Deployment, topic: InputTopic, value: Buffer | null): Promise<string | null> {
  const { lookUpSchema } = await gateway.registry.codecFor([], gateway.names);
  try {
    return KEY_OF[topic](await new RecordDecoder(schemaOf(topic), lookUpSchema).decode(value));
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
}

/** Adds the request, book or package that a letter is about, as far as its value or its key tells. */
export async function withSubject(deployment: Deployment, summary: DeadLetterSummary) {
  const { key = null, value = null } = (await deadLetters(deployment.db).findOne({ _id: summary.id })) ?? {};
  const topic = INPUT_OF[summary.processor as ProcessorName];
  // An Avro value needs the registry, and a list is of use without it.
  const told =
    topic && (await within(REGISTRY_PATIENCE_MS, () => rightKey(deployment, topic, value)).catch(() => null));
  return { ...summary, subject: told ?? unlessBad(() => read(anId, bytesOf(key)?.text, 'key')) };
}

function summaryOf(letter: StoredDeadLetter) {
  const { _id: id, processor, topic, partition, offset, reason, detail, truncated, resolvedAs = null } = letter;
  return { id, ...timesOf(letter), resolvedAs, processor, topic, partition, offset, reason, detail, truncated };
}

function viewOf(letter: StoredDeadLetter) {
  return { ...summaryOf(letter), key: bytesOf(letter.key), value: bytesOf(letter.value) };
}

/** `text` is null for bytes that are not text, such as Avro. */
function bytesOf(bytes: Buffer | null) {
  if (!bytes) return null;
  const text = isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : null;
  return { length: bytes.length, text, base64: bytes.toString('base64') };
}
