// A book's page: its stock, and who holds or awaits it.
import type { ComponentChildren } from 'preact';
import { newId, post, type Found } from './api.js';
import { ActionButton, type Action } from './dialog.js';
import { Card, link, links, muted, named, table, text, time } from './pieces.js';
import { SteadyCard } from './steady.js';
import { number } from './words.js';

type Book = NonNullable<Found['book']>;

const levelCells = ({ warehouse, condition, grade, available, held, backordered, nextSns }: Book['pools'][number]) => [
  text(warehouse),
  condition === 'good' ? text(grade ?? 'ungraded') : condition,
  number(available),
  number(held),
  number(backordered),
  links(nextSns),
];

const holderCells = ({ requestId, sns, since }: Book['holders'][number]) => [link(requestId), time(since), links(sns)];

const waiterCells = ({ requestId, missing, warehouses, grades }: Book['waiters'][number]) => [
  link(requestId),
  number(missing),
  text(warehouses.join(', ')),
  text(grades.join(' or ')) || 'any',
];

function blocking({ isbn, isBlocked }: Book): Action {
  const [label, operation] = isBlocked ? ['Unblock', 'unblock'] : ['Block', 'block'];
  return {
    label,
    title: `${label} ${isbn}`,
    explanation: isBlocked
      ? 'It is on sale again, and those who waited are served.'
      : 'It is no longer matched or ordered. Orders that the platform has still ship.',
    async run() {
      const { events } = await post<{ events?: unknown }>('v1/stock-operations?wait=10s', {
        operation,
        isbn,
        operationId: newId(),
      });
      return events
        ? { message: `${isbn} is ${operation}ed.` }
        : { tone: 'warn', message: 'Sent, but not answered yet.' };
    },
  };
}

export function BookCards({ book, turn }: { book: Book; turn: unknown }) {
  const keyOf = ({ requestId }: { requestId: string }) => requestId;
  const requests = <Row extends { requestId: string }>(
    id: string,
    title: string,
    headings: string[],
    rows: Row[],
    cellsOf: (row: Row) => ComponentChildren[],
  ) => (
    <SteadyCard
      id={id}
      title={title}
      value={rows}
      turn={turn}
      isAboveOthers
      rowsOf={(all) => all.map((row): [string, Row] => [keyOf(row), row])}
      draw={(all, now) =>
        table(headings, all, cellsOf, { keyOf, now }) || muted(now.size > 0 ? 'None so far.' : 'None.')
      }
    />
  );
  return (
    <>
      <Card id="book" title={named('Book', book.isbn)} aside={<ActionButton action={blocking(book)} />}>
        {book.isBlocked && <p class="notice warn">It is blocked, so none of its copies is available.</p>}
        {table(['Warehouse', 'Grade', 'Available', 'Held', 'Awaited', 'Next to go'], book.pools, levelCells) ||
          muted('No copy of this book was ever received.')}
      </Card>
      <div class="pair">
        {requests(
          'waiters',
          'Requests that wait for it',
          ['Request', 'Lacks', 'Warehouse', 'Grade'],
          book.waiters,
          waiterCells,
        )}
        {requests('holders', 'Requests that hold it', ['Request', 'Since', 'SNs'], book.holders, holderCells)}
      </div>
    </>
  );
}
