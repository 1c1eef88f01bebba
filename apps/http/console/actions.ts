// The console's buttons. Each answers with a sentence for the operator.
import { randomUUID } from 'node:crypto';
import type { FastifyInstance } from 'fastify';
import { resolveFlag } from '../../../processors/dispatch/index.js';
import type { StockEvent } from '../../../src/contract/types.js';
import { TimedOut, within } from '../../../src/deadline.js';
import type { Deployment } from '../../../src/deployment.js';
import { ActionNeeded, messageOf } from '../../../src/errors.js';
import { anyFields, read, text } from '../../../src/input/fields.js';
import { parseStockOperation } from '../../../src/input/stock-operation.js';
import { applyStock } from '../../../src/kafka/apply-stock.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { isOutage } from '../../../src/mongo/outage.js';
import { runAudit } from '../../operations/audit/audit.js';
import {
  dismissDeadLetter,
  findDeadLetter,
  noSuchDeadLetter,
  replayDeadLetter,
  withSubject,
} from '../../operations/queries/dead-letters.js';
import { shared } from '../../operations/queries/freshness.js';
import { traceCopy } from '../../operations/queries/trace.js';
import type { Caller } from '../guard.js';
import { Problem } from '../problem.js';

const PATIENCE_MS = 20_000;
const UNANSWERED =
  'No answer yet. What was sent may still take effect; send it again once Kafka and the workers are back.';

export function addConsoleActions(app: FastifyInstance, deployment: Deployment): void {
  const { db } = deployment;

  function add(path: string, act: (id: string, signal: AbortSignal, caller: Caller) => Promise<string>): void {
    app.post(`/console-api/${path}`, async ({ body, caller }) => {
      const id = read(text, read(anyFields, body, 'the body').id, 'id');
      try {
        return { message: await within(PATIENCE_MS, (signal) => act(id, signal, caller)) };
      } catch (error) {
        if (error instanceof ActionNeeded) throw new Problem(409, 'refused', error.message);
        if (isOutage(error)) throw error;
        throw new Problem(503, 'unavailable', error instanceof TimedOut ? UNANSWERED : messageOf(error));
      }
    });
  }

  function addForLetter(verb: string, act: (id: string) => Promise<unknown>, outcome: string): void {
    add(`dead-letters/${verb}`, async (id) => {
      const letter = await findDeadLetter(db, id);
      if (!letter) throw noSuchDeadLetter(id);
      const { subject, resolvedAt, resolvedAs } = await withSubject(deployment, letter);
      const name = subject === null ? id : `${id}, about ${subject},`;
      if (resolvedAt !== null)
        throw new ActionNeeded(
          `Already ${resolvedAs ?? 'replayed or dismissed'}. Dead letter ${name} is left as it is.`,
        );
      await act(id);
      return `Dead letter ${name} ${outcome}`;
    });
  }

  addForLetter(
    'replay',
    (id) => replayDeadLetter(deployment, id),
    'was sent again. If it is still bad, it comes back as a new one.',
  );
  addForLetter('dismiss', (id) => dismissDeadLetter(deployment, id), 'is dismissed.');
  add('flags/resolve', async (id) => {
    const askedAt = Date.now();
    const { reason, packageId, sns, resolvedAt } = await resolveFlag(deployment, id);
    const name = `The ${reason} flag of ${packageId ?? sns[0] ?? 'a movement'}`;
    if (Date.parse(resolvedAt ?? '') < askedAt) throw new ActionNeeded(`Already resolved. ${name} is left as it is.`);
    return `${name} is resolved.`;
  });
  add('quarantine/restore', (sn, ...call) =>
    settle(deployment, 'restore', sn, ...call).then(() => `${sn} is back in stock.`),
  );
  add('quarantine/write-off', (sn, ...call) =>
    settle(deployment, 'write-off', sn, ...call).then(() => `${sn} is written off.`),
  );

  const audit = shared(async () => {
    // Its scans may take longer than a worker's connection allows.
    const mongo = await connectMongo(deployment.config);
    return runAudit({ ...deployment, ...mongo }).finally(() => mongo.client.close());
  });
  app.post('/console-api/audit', async () => {
    const { clean, mismatches, stuck, notes } = await audit();
    if (clean && notes.length === 0) return { message: 'The audit is clean.' };
    const verdict = clean ? 'Nothing is wrong in what was checked.' : `Audit findings: ${mismatches + stuck}.`;
    return { message: [verdict, ...notes].join(' '), tone: clean ? 'warn' : 'bad' };
  });
}

async function settle(
  { config, db, gateway }: Deployment,
  operation: 'restore' | 'write-off',
  sn: string,
  signal: AbortSignal,
  { name }: Caller,
) {
  const copy = await traceCopy(db, sn);
  if (!copy) throw new ActionNeeded(`No copy has SN ${sn}.`);
  const reason = name === null ? 'from the console' : `from the console, by ${name}`;
  // A page that is out of date must not write off a copy that someone else has just found.
  const fields = { operation, operationId: randomUUID(), sn, isbn: copy.isbn, reason, ifStatus: 'quarantined' };
  const answers: StockEvent[] = [];
  await applyStock(gateway, [[parseStockOperation(fields, config)]], (event) => answers.push(event), signal);
  const refusal = answers.find(({ outcome }) => outcome === 'refused');
  if (refusal) throw new ActionNeeded(`${sn} is left as it is. ${refusal.detail}`);
}
