// The outcome rows against their requests.
import type { Request } from '../../../processors/requests/index.js';
import { chunked } from '../../../src/collections.js';
import type { OutcomeRow } from '../../../src/contract/types.js';
import { COUNTS_PER_EPOCH } from '../../../src/engine/checkpoint.js';
import { readLog } from '../queries/log-reader.js';
import { requestsById, Snapshot, type Audit } from './context.js';

const ROWS_PER_SNAPSHOT = 1_000;

export async function checkOutcomes({ deployment, changes, findings }: Audit): Promise<void> {
  // A recovery without the changelog may have lost what earlier epochs reported.
  const first = (deployment.layout.eventEpoch - 1) * COUNTS_PER_EPOCH;
  for await (const batch of readLog(deployment.gateway, 'outcomes', { since: changes?.since })) {
    for (const rows of chunked(
      batch.filter(({ sequence }) => sequence > first),
      ROWS_PER_SNAPSHOT,
    )) {
      const ids = rows.map(({ requestId }) => requestId);
      const requests = await Snapshot.take(deployment.db, (snapshot) => requestsById(snapshot, ids));
      for (const row of rows.filter((row) => !agrees(row, requests.get(row.requestId)))) {
        const detail = `Line ${row.line} of attempt ${row.attempt} is ${row.state} with ${row.shipped} of ${row.requested} copies in the outcomes, and not in MongoDB.`;
        findings.add({ kind: 'outcome-differs', subject: row.requestId, detail });
      }
    }
  }
}

/** A request keeps the lines of its last attempt only. */
export function agrees(row: OutcomeRow, request: Request | undefined): boolean {
  if (!request || row.attempt !== request.attempt) return row.attempt < (request?.attempt ?? 0);
  const line = request.lines[row.line - 1];
  if (request.state !== row.state || line?.isbn !== row.isbn || line.quantity !== row.requested) return false;
  const own = new Set(line.sns);
  const left = request.parts
    .flatMap(({ status, copies }) => (status === 'shipped' ? copies : []))
    .flatMap(({ isbn, sns }) => (isbn === row.isbn ? sns.filter((sn) => own.has(sn)) : []));
  // A copy that one line of a book gave back may have left for another.
  const isOnlyLine = request.lines.every((other) => other === line || other.isbn !== row.isbn);
  return isOnlyLine ? row.shipped === left.length : row.shipped <= left.length;
}
