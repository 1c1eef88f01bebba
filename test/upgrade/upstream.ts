// An upstream service that uses HTTP, and remembers what it sent so that it can send it again.
import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { newIsbn } from '../support/books.js';
import type { Site } from './site.js';

export type Upstream = ReturnType<typeof upstreamOf>;

export const PARTITIONS = 2;

export const addressOf = (recipient: string) => ({
  recipient,
  line1: '1 Example Street',
  line2: 'Flat 2',
  city: 'Sample',
  region: 'Sampleshire',
  postalCode: 'AB1 2CD',
  country: 'GB',
  phone: '+44 (20) 7946-0000',
});

export function upstreamOf(site: Site) {
  const books = new Map<string, string>();
  const commands = [];
  const operations = [];

  /** Each name stands for a book of its own, whose copies are NAME-1, NAME-2 and so on. */
  function book(name: string, partition?: number): string {
    while (!books.has(name)) {
      const isbn = newIsbn();
      if (partition === undefined || partitionOf(isbn, PARTITIONS) === partition) books.set(name, isbn);
    }
    return books.get(name);
  }

  function post({ command, ...fields }) {
    const path = command === 'reserve' ? '' : `/${encodeURIComponent(fields.requestId)}/${command}`;
    return site.post(`/v1/requests${path}`, fields);
  }

  function send(command: string, requestId: string, fields) {
    const sent = { command, requestId, source: 'shop', commandId: `${command}-${commands.length}`, ...fields };
    commands.push(sent);
    return post(sent);
  }

  function operate(list, query = '?wait=60s') {
    const sent = list.map((operation, index) => ({ operationId: `op-${operations.length + index}`, ...operation }));
    operations.push(...sent);
    return site.post(`/v1/stock-operations${query}`, sent);
  }

  const copies = (name: string, count = 1, fields = {}) =>
    range(count).map((index) => ({ sn: `${name}-${index + 1}`, isbn: book(name), ...fields }));

  /** For the book that has the request's name, and to a recipient of that name, unless told otherwise. */
  function reserve(requestId: string, { of = requestId, quantity = 1, to = requestId, ...fields } = {}) {
    const lines = [{ isbn: book(of), quantity }];
    return send('reserve', requestId, { businessType: 'purchase', address: addressOf(to), lines, ...fields });
  }

  return {
    commands,
    operations,
    book,
    copies,
    post,
    send,
    operate,
    reserve,
    /** Receives the copies first. */
    async order(requestId: string, fields: Record<string, unknown> & { quantity?: number } = {}) {
      await operate(copies(requestId, fields.quantity));
      await reserve(requestId, fields);
    },
    confirm: (requestId: string, fields = {}) => send('confirm', requestId, { attempt: 1, ...fields }),
    cancel: (requestId: string, fields = {}) => send('cancel', requestId, { attempt: 1, ...fields }),
    reoutbound: (requestId: string, fields = {}) => send('reoutbound', requestId, { attempt: 1, ...fields }),
  };
}
