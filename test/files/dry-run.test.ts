import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { writeDryRun } from '../../src/files/dry-run.js';
import { BOOK, rejection, useFiles } from './support.js';

describe('writeDryRun', () => {
  const save = useFiles();

  async function dryRun(content) {
    const out = new PassThrough();
    const written = text(out);
    const counts = await writeDryRun(save(content), {}, out);
    expect(out.writable).to.equal(true);
    out.end();
    const report = JSON.parse(await written);
    expect(counts).to.eql({ copies: report.copies.length, errors: report.errors.length });
    return report;
  }

  it('lists copies with the fields that they have, and errors with their rows', async () => {
    expect(await dryRun(`sn,isbn,warehouse,receivedAt\n007,${BOOK},,\nb,,,\nc,${BOOK},north,2024-03-25`)).to.eql({
      copies: [
        { sn: '007', isbn: BOOK, condition: 'good' },
        { sn: 'c', isbn: BOOK, condition: 'good', warehouse: 'north', receivedAt: '2024-03-25T00:00:00.000Z' },
      ],
      errors: [{ row: 3, message: 'isbn is required' }],
    });
  });

  it('lists grades, and the rows that it skips', async () => {
    expect(await dryRun(`sn,isbn,grade\na,${BOOK},Fine\nTotal,1,`)).to.eql({
      copies: [{ sn: 'a', isbn: BOOK, condition: 'good', grade: 'like-new' }],
      errors: [],
      skipped: [{ row: 3, message: 'it is a total' }],
    });
  });

  it('joins batches, also those without a copy or without an error', async () => {
    const rows = Array.from({ length: 4500 }, (_, sn) => `${sn},${Math.floor(sn / 1000) % 2 ? BOOK : ''}`);
    const report = await dryRun(['sn,isbn', ...rows].join('\n'));
    expect([report.copies.length, report.errors.length]).to.eql([2000, 2500]);
  });

  it('reports a file without rows, and a fault of the whole file', async () => {
    expect(await dryRun('sn,isbn')).to.eql({ copies: [], errors: [] });
    expect(await dryRun('')).to.eql({ copies: [], errors: [{ row: 1, message: 'the file is empty' }] });
  });

  it('writes nothing for a path that does not exist', async () => {
    const out = new PassThrough();
    expect(await rejection(writeDryRun(`${save('')}.missing`, {}, out))).to.include('no such file');
    expect([out.read(), out.destroyed]).to.eql([null, false]);
  });
});
