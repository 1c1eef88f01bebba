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
  lines,
  packages,
  waitingCommands,
}: RequestView): string {
  const held = sumOf(lines, (line) => line.sns.length);
  const asked = sumOf(lines, (line) => line.quantity);
  return joined(
    requestId,
    reason ? `${state} (${reason})` : state,
    attempt > 0 && `attempt ${attempt}`,
    asked > 0 && `${held} of ${counted(asked, 'copy', 'copies')}`,
    abridged(packages.flatMap((parcel) => parcel.trackingNumbers)),
    ...waitingCommands.map((waiting) => `[${waiting.command} of attempt ${waiting.attempt} waits]`),
  );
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
            `warehouse ${view.warehouse}`,
            view.source && `source ${view.source}`,
          ),
        ]
      : []),
    ...(view.expiresAt ? [`expires at ${view.expiresAt}`] : []),
    ...section('Lines', view.lines.map(describeLine)),
    ...section(
      'Packages',
      view.packages.map((parcel) =>
        joined(
          parcel.packageId,
          parcel.orderId,
          ...parcel.shipments.flatMap(({ carrier, trackingNumber }) => [carrier, trackingNumber]),
        ),
      ),
    ),
    ...section('Missing from the shipment', view.missingSns),
    ...section(
      'Timeline',
      view.timeline.map(({ at, attempt, type, command, reason, detail, exchanges }) =>
        joined(at, `#${attempt}`, type, command, reason, detail, abridged(exchanges.map(describeExchange))),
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

function describeLine({ isbn, quantity, sns, shortage }: EventLine): string {
  const refused = shortage?.refusedSns.map(
    ({ sn, reason, holder }) => `${sn} ${reason}${holder ? ` for ${holder}` : ''}`,
  );
  return joined(
    isbn,
    `${sns.length} of ${quantity}`,
    abridged(sns),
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
