// A request's journey in words.
import { counted } from '../../apps/cli/output.js';
import { hasEnded, type RequestState, type RequestView } from '../../processors/requests/index.js';
import { BOOKS } from './catalogue.js';

const titleOf = (isbn: string) => Object.values(BOOKS).find((book) => book.isbn === isbn)?.title ?? isbn;

const isEnd = ({ name }: { name: string }) => Number(hasEnded(name as RequestState));

export function describeJourney(request: RequestView): string[] {
  const { requestId, lines, timeline, compensations } = request;
  const steps = [
    ...timeline.map((event) => ({ at: event.at, name: event.type, remark: remarkOn(event, request) })),
    ...compensations.map(({ at, action, copies, outcome }) => {
      return { at, name: `  ${action}`, remark: `${counted(copies, 'copy', 'copies')}, ${outcome}` };
    }),
    // Within one step, a compensation comes before the end that it allowed.
  ].sort((one, other) => one.at.localeCompare(other.at) || isEnd(one) - isEnd(other));
  const secondsTo = (at: string) => ((Date.parse(at) - Date.parse(steps[0]?.at ?? at)) / 1000).toFixed(2);
  return [
    `  ${requestId}: ${lines.map(({ isbn, quantity }) => `${quantity} × ${titleOf(isbn)}`).join(', ')}`,
    ...steps.map(({ at, name, remark }) => `  ${secondsTo(at).padStart(6)} s  ${name.padEnd(17)} ${remark}`.trimEnd()),
  ];
}

function remarkOn({ type, attempt, detail, sns }: RequestView['timeline'][number], request: RequestView): string {
  if (type === 'matching' && attempt > 1) return `re-outbound: attempt ${attempt}`;
  // A request keeps the copies and packages of its last attempt only.
  if (attempt < request.attempt) return type === 'cancelling' ? (detail ?? '') : '';
  const { lines, packages } = request;
  switch (type) {
    case 'reserved':
      return lines.flatMap(({ sns }) => sns).join(', ');
    case 'packed':
      return `package ${packages.map(({ packageId }) => packageId).join(', ')}`;
    case 'ordered':
      return `platform order ${packages.map(({ orderId }) => orderId).join(', ')}`;
    case 'parcel-shipped':
    case 'returned':
      return sns.join(', ');
    case 'shipped':
      return `tracking number ${packages.flatMap(({ trackingNumbers }) => trackingNumbers).join(', ')}`;
    default:
      return '';
  }
}
