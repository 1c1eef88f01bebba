import { expect } from 'chai';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { BOOK, copies, rejection, SEEDED, stockRows, useFiles } from './support.js';

describe('the layout of a stock file', () => {
  const save = useFiles();

  for (const total of [
    'Total,,,2',
    ',Total,19560612812314,2',
    ',Grand total:,,2',
    'north Total,2,,',
    ',,合计,2',
    'Subtotal: 2 copies',
    'Total (2 rows),,,2',
    'Total for north,,,2',
    ',Sum,,2',
    '共2册',
  ]) {
    it(`skips the row ${total}`, async () =>
      expect((await stockRows(save(`title,sn,isbn,qty\n${total}`)))[0]).to.eql({ row: 2, skipped: 'it is a total' }));
  }

  it('takes no copy for a total', async () => {
    const all = await copies(
      save(`title,sn,isbn\nTotal,1,${BOOK}\nTotal Recall,BK-2,\nTotal Recall,3,\n,TOTAL,${BOOK}`),
    );
    expect(all.map((copy) => copy.sn ?? copy)).to.eql(['1', 'isbn is required', 'isbn is required', 'TOTAL']);
  });

  for (const header of [
    'sn,isbn,Stock,\n,,warehouse,condition',
    'Copy,,warehouse,condition\nsn,isbn,,',
    'sn,Book,Warehouse,\n,isbn,Code,condition',
    'Copy,Book,Warehouse,Condition\nsn,isbn,Code,Code',
    'Serial,ISBN,Warehouse,Condition\nNumber,,,Code',
    '序列号,书号,仓库,品相\nsn,isbn,Place,State',
  ]) {
    it(`reads the header ${JSON.stringify(header)}`, async () => {
      const rows = await stockRows(save(`${header}\na,${BOOK},north,damaged`));
      expect(rows.map(({ row, copy }) => [row, copy.warehouse, copy.condition])).to.eql([[3, 'north', 'defective']]);
    });
  }

  it('takes neither a title nor a bad first row for a part of the header', async () => {
    const [bad, good] = await copies(save(`Supplier:,Acme,\nName,sn,isbn\nEmma,,\nEmma,a,${BOOK}`));
    expect([bad, good.supplier]).to.eql(['sn is required', null]);
  });

  for (const top of [
    'Warehouse,,,\nName',
    'Warehouse,,,\n',
    'Warehouse,north,,\nName',
    'Warehouse,north,Day,25\nName',
  ]) {
    it(`takes no name from the title in ${JSON.stringify(top)}`, async () =>
      expect((await copies(save(`${top},sn,isbn,note\nEmma,a,${BOOK},`)))[0]).to.include({ sn: 'a', warehouse: null }));
  }

  for (const header of [
    'sn,isbn,Publication,\n,,Date,Place',
    ',,Publication,\nsn,isbn,Date,Place',
    'sn,isbn,Date (published),Place',
  ]) {
    it(`finds no day of receipt in ${JSON.stringify(header)}`, async () =>
      expect((await copies(save(`${header}\na,${BOOK},2003-05-01,York`)))[0].receivedAt).to.equal(null));
  }

  for (const [first, second, expected = [first, second]] of [
    ['"Cut off', 'Plain'],
    ['"Cut off', 'A 7"'],
    ['"Cut off', '"A ""B"""', ['"Cut off', 'A "B"']],
    ['"Smith, Jones"', 'Plain', ['Smith, Jones', 'Plain']],
  ]) {
    it(`reads ${first} and ${second} in a TSV`, async () => {
      const all = await copies(save(`sn\tisbn\tsupplier\na\t${BOOK}\t${first}\nb\t${BOOK}\t${second}\n`));
      expect(all.map((copy) => copy.supplier)).to.eql(expected);
    });
  }

  it('reads a cell of several lines in a TSV that a spreadsheet wrote', async () => {
    const all = await copies(save(`note\tsn\tisbn\n"one\ntwo"\ta\t${BOOK}\n`));
    expect(all.map((copy) => copy.sn)).to.eql(['a']);
  });
});

describe('the encoding of a stock file', () => {
  const save = useFiles();
  const text = (...suppliers) => `sn,isbn,supplier\n${suppliers.map((it, at) => `${at},${BOOK},${it}\n`).join('')}`;

  it('is broken in the row of a stray byte', async () => {
    const word = fc.constantFrom('Dépôt', 'Été', 'Müller', 'книга', 'Мысль', 'βιβλίο', '中华书局', 'é', '£5', 'Hương');
    const input = fc.tuple(
      fc.array(word, { minLength: 1, maxLength: 9 }),
      fc.integer({ min: 128, max: 255 }),
      fc.nat(),
    );
    const property = fc.asyncProperty(input, async ([words, stray, at]) => {
      const last = Buffer.from(`x,${BOOK},${words[0]}s\n`);
      const cut = 16 + (at % (last.length - 16));
      const bytes = [Buffer.from(text(...words)), last.subarray(0, cut), Buffer.from([stray]), last.subarray(cut)];
      const message = await rejection(copies(save(Buffer.concat(bytes))));
      expect(message)
        .to.include(`row ${words.length + 2} `)
        .and.include('--encoding');
    });
    await fc.assert(property, { ...SEEDED, numRuns: 200 });
  });

  for (const [supplier, encoding] of [
    ['서울', 'euc-kr'],
    ['Мысль', 'windows-1251'],
    ['книга', 'koi8-r'],
    ['合肥仓库', 'gbk'],
    ['岩波書店', 'shift_jis'],
    ['O’Reilly', 'windows-1252'],
  ]) {
    it(`is not guessed for ${supplier} in ${encoding}, however far into the file`, async () => {
      const path = save(iconv.encode(text(...Array(5000).fill('Acme'), supplier), encoding));
      expect(await rejection(copies(path))).to.match(/^row 5002 .* --encoding$/);
      expect((await copies(path, { encoding })).at(-1).supplier).to.equal(supplier);
    });
  }

  for (const encoding of ['utf-16le', 'utf-16be']) {
    it(`is not guessed for ${encoding} without a mark, whose bytes may be valid UTF-8`, async () => {
      const path = save(iconv.encode(text('Acme'), encoding));
      expect(await rejection(copies(path))).to.match(/^row 1 .* --encoding$/);
      expect((await copies(path, { encoding }))[0].supplier).to.equal('Acme');
    });
  }

  it('is that of a byte order mark, whatever is named', async () => {
    const path = save(iconv.encode(`\uFEFF${text('서울')}`, 'utf-16le'));
    expect((await copies(path, { encoding: 'gbk' }))[0].supplier).to.equal('서울');
  });

  it('must fit the bytes when it is named', async () => {
    const path = save(iconv.encode(text('Acme', 'café'), 'latin1'));
    expect(await rejection(copies(path, { encoding: 'gbk' }))).to.include('row 3 has bytes that are not gbk');
  });

  it('is not broken by a replacement character that UTF-8 holds', async () =>
    expect((await copies(save(text('é\uFFFD'))))[0].supplier).to.equal('é\uFFFD'));
});
