// A request in words.
import type { RequestView } from '../../processors/requests/index.js';
import { sumOf } from '../../src/collections.js';
import type { EventLine, Exchange } from '../../src/contract/types.js';
import { counted } from './output.js';

const SNS_SHOWN = 8;

const joined = (...words: (string | null | false)[]) => words.filter(Boolean).join('  ');

export function summarise({
  requestId,
  state,
  attempt,
  reason,
  paused,
  lines,
  packages,
  waitingCommands,
}: RequestView): string {
  const held = sumOf(lines, (line) => line.sns.length);
  const asked = sumOf(lines, (line) => line.quantity);
  return joined(
    requestId,
    reason ? `${state} (${reason})` : state,
    paused && 'paused',
    attempt > 0 && `attempt ${attempt}`,
    asked > 0 && `${held} of ${counted(asked, 'copy', 'copies')}`,
    abridged(packages.flatMap((parcel) => parcel.trackingNumbers)),
    ...waitingCommands.map((waiting) => `[${waiting.command} of attempt ${waiting.attempt} waits]`),
  );
}

/** What a cancel that took back only some packages has left. */
export function describeCancelled({ cancelledSns, lines }: RequestView): string[] {
  return [
    `  cancelled: ${abridged(cancelledSns)}`,
    `  left or still going: ${abridged(lines.flatMap(({ sns }) => sns))}`,
  ];
}

export function describeRequest(view: RequestView): string[] {
  const section = (title: string, rows: string[]) =>
    rows.length > 0 ? ['', title, ...rows.map((row) => `  ${row}`)] : [];
  return [
    summarise(view),
    ...(view.businessType
      ? [
          joined(
            view.businessType,
            `fill ${view.fill}`,
            `${view.warehouses.length > 1 ? 'warehouses' : 'warehouse'} ${view.warehouses.join(', ')}`,
            !view.split && 'not to be split',
            view.shipAvailable && 'ships what is there',
            view.express && 'express',
            view.shipping && joined(view.shipping.carrier, view.shipping.service),
            view.source && `source ${view.source}`,
            `version ${view.version}`,
          ),
        ]
      : []),
    ...(view.paused ? [joined(`paused since ${view.paused.since}`, view.paused.reason)] : []),
    ...(view.expiresAt ? [`expires at ${view.expiresAt}`] : []),
    ...(view.waitsFor.length > 0 ? [`waits for ${view.waitsFor.join(', ')}`] : []),
    ...section('Lines', view.lines.map(describeLine)),
    ...section(
      'Packages',
      view.packages.map((parcel) =>
        joined(
          parcel.packageId,
          parcel.orderId,
          view.warehouses.length > 1 && `from ${parcel.warehouse}`,
          ...parcel.shipments.flatMap(({ carrier, trackingNumber }) => [carrier, trackingNumber]),
        ),
      ),
    ),
    ...section('Missing from the shipment', view.missingSns),
    ...section('Cancelled', view.cancelledSns),
    ...section(
      'Timeline',
      view.timeline.map(({ at, attempt, type, command, actor, reason, detail, exchanges, sns, parcel }) =>
        joined(
          at,
          `#${attempt}`,
          type,
          command,
          actor && `by ${actor}`,
          reason,
          detail,
          abridged(exchanges.map(describeExchange)),
          abridged(sns),
          abridged(parcel?.trackingNumbers ?? []),
        ),
      ),
    ),
    ...section(
      'Compensations',
      view.compensations.map(({ at, attempt, action, copies, packageId, cause, outcome }) =>
        joined(at, `#${attempt}`, action, counted(copies, 'copy', 'copies'), packageId, `cause: ${cause}`, outcome),
      ),
    ),
  ];
}

function describeLine({ isbn, quantity, sns, grades, shortage }: EventLine): string {
  const gradeOf = new Map(grades.flatMap(({ grade, sns }) => sns.map((sn) => [sn, grade])));
  const refused = shortage?.refusedSns.map(
    ({ sn, reason, holder }) => `${sn} ${reason}${holder ? ` for ${holder}` : ''}`,
  );
  return joined(
    isbn,
    `${sns.length} of ${quantity}`,
    abridged(sns.map((sn) => (gradeOf.has(sn) ? `${sn} (${gradeOf.get(sn)})` : sn))),
    shortage && `${shortage.missing} ${shortage.reason}`,
    abridged(refused ?? []),
  );
}

function describeExchange({ sn, by }: Exchange): string {
  return by ? `${by} in place of ${sn}` : `${sn} is gone`;
}

function abridged(items: string[]): string {
  return (
    items.slice(0, SNS_SHOWN).join(', ') + (items.length > SNS_SHOWN ? ` and ${items.length - SNS_SHOWN} more` : '')
  );
}
