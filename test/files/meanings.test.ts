import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { Info } from 'luxon';
import { BOOK, copies, flags, notices, OTHER_BOOK, rejection, stockRows, useFiles } from './support.js';

describe('what a stock file means', () => {
  const save = useFiles();
  /** A file with further columns, and a row for each of `cells`. */
  const file = (titles, ...cells) =>
    save([`sn,isbn,${titles}`, ...cells.map((cell, at) => `s${at},${BOOK},${cell}`)].join('\n'));
  const states = async (path, options) =>
    (await copies(path, options)).map((copy) => (copy.sn ? `${copy.condition} ${copy.grade}` : copy));

  it('reads the grades of a condition column beside an empty grade column', async () =>
    expect(await states(file('condition,grade', 'Fine,', 'Good,'))).to.eql(['good like-new', 'good good']));

  for (const header of [
    'Barcode,ISBN/ISSN',
    'items.barcode,biblioitems.isbn',
    'Lot/Serial Number,GTIN',
    'Asset Tag,ean_isbn13',
    'BARCODE,ISN',
    '条码号,标准书号',
  ]) {
    it(`knows the header ${header}`, async () =>
      expect((await copies(save(`${header}\n0031,${BOOK}`)))[0]).to.include({ sn: '0031', isbn: BOOK }));
  }

  for (const barcode of [BOOK, `${BOOK}51995`, '0306406152']) {
    it(`does not take the book's barcode ${barcode} for an SN`, async () =>
      expect((await copies(save(`Barcode,ISBN\n${barcode},0306406152`)))[0]).to.include('--column sn='));
  }

  it('takes columns and values from the user', async () => {
    const path = save(`Label,Code,Location,Cond,Lent,Date\na,${BOOK},Leeds,Torn,no,1979\nb,,,,YES,\nc,${BOOK},,,,`);
    expect(await rejection(copies(path))).to.include('--column sn=HEADER');
    const options = flags(
      ...['sn=label', 'isbn=2', 'warehouse=Location', 'receivedAt='].flatMap((it) => ['--column', it]),
      ...['condition:torn=defective', 'Lent:Yes=Skip', 'warehouse:=main'].flatMap((it) => ['--value', it]),
    );
    const [first, second, third] = await copies(path, options);
    expect(first).to.include({ sn: 'a', isbn: BOOK, warehouse: 'Leeds', condition: 'defective', receivedAt: null });
    expect([second, third.warehouse]).to.eql(['skipped: Lent is "YES"', 'main']);
  });

  it('refuses flags that it cannot follow', async () => {
    const path = file('note', 'x');
    expect(await rejection(copies(path, flags('--column', 'grade=Nope')))).to.include('"Nope"');
    expect(await rejection(copies(path, flags('--value', 'status:Sold=skip')))).to.include('no such column');
    expect(await rejection(copies(path, flags('--value', 'note:x=north')))).to.include('--column FIELD=note');
    expect(await rejection(copies(path, flags('--column', 'sn=Lable')))).to.include('columns Lable and isbn');
    for (const given of ['--column=colour=x', '--value=Sold', '--timezone=CST', '--timezone=Mars/Base']) {
      expect(() => flags(given)).to.throw('It must be');
    }
  });

  it('prints a flag that settles a refusal when it is pasted into a shell', async () => {
    const path = file('condition', "Dog's ear $HOME");
    const [flag] = (await copies(path))[0].match(/--value .*=MEANING'/);
    const args = String(execFileSync('sh', ['-c', `printf '%s\\n' ${flag.replace('MEANING', 'defective')}`]))
      .trim()
      .split('\n');
    expect(await states(path, flags(...args))).to.eql(['defective null']);
  });

  it('chooses no meaning for a word or a code that it does not know', async () => {
    for (const [title, word] of [
      ['condition', '1'],
      ['status', 'Neu'],
    ]) {
      const [message] = await copies(file(title, word));
      expect(message.match(/--value \S+/g)).to.eql([`--value ${title}:${word}=MEANING`]);
    }
  });

  it('does not take a bare date beside a better one', async () => {
    expect((await copies(file('Date,Acquired', '2003-05-01,2024-03-25')))[0].receivedAt).to.equal(
      Date.UTC(2024, 2, 25),
    );
    expect(await rejection(copies(file('Date,Purchased')))).to.include(
      '--column receivedAt=Date or --column receivedAt=Purchased',
    );
  });

  it('lets no copy in whose status is unknown, even beside a condition', async () => {
    const all = await states(file('Status,Condition', 'Available,', 'In stock,damaged', 'Damaged,ok', 'Sold,good'));
    expect(all.slice(0, 3)).to.eql(['good null', 'defective null', 'defective null']);
    expect(all[3]).to.include('--value status:Sold=MEANING');
  });

  it('uses the ISBN column that is filled, and refuses two books', async () => {
    const rows = [`a,0306406152,${BOOK},`, `b,,${BOOK},`, `c,${BOOK},,4006381333931`, `d,${BOOK},${OTHER_BOOK},`];
    const all = await copies(save(['sn,ISBN,ISBN13,EAN', ...rows].join('\n')));
    expect(all.slice(0, 3).map((copy) => copy.isbn)).to.eql([BOOK, BOOK, BOOK]);
    expect(all[3]).to.include('different books').and.include('--column isbn=ISBN13');
  });

  it("takes no shop's short code for an ISBN that lost its zeros", async () => {
    const all = await copies(save(`sn,isbn,书号\na,${BOOK},1000012\nb,,1000012\nc,,0306406152`));
    expect(all.map((copy) => copy.isbn ?? copy)).to.eql([BOOK, 'isbn is required', BOOK]);
  });

  it('reads one with any decimals but three', async () => {
    const [three, ...ones] = await copies(file('qty', '1.000', '1.00000', '１ pc', '1E+00'));
    expect(ones.map((copy) => copy.sn)).to.eql(['s1', 's2', 's3']);
    expect(three).to.include('ambiguous').and.include('--value quantity:1.000=1');
  });

  it('reads times without an offset in the zone that is given', async () => {
    const times = {
      '2024-07-01 12:00': '2024-07-01T16:00Z',
      '2024-01-15': '2024-01-15T05:00Z',
      45474.5: '2024-07-01T16:00Z',
      '2024-07-01T12:00Z': '2024-07-01T12:00Z',
      '1 Jul 2024 12:00 PM +08:00': '2024-07-01T04:00Z',
      1719835200: '2024-07-01T12:00Z',
    };
    const all = await copies(file('received', ...Object.keys(times)), flags('--timezone', 'America/New_York'));
    expect(all.map((copy) => copy.receivedAt)).to.eql(Object.values(times).map(Date.parse));
    expect(flags('--timezone', '+0530').timezone).to.eql(Info.normalizeZone('UTC+5:30'));
  });

  it('reads the name of a zone, and asks for --timezone when several places share it', async () => {
    const path = file('received', '2024-03-25 12:26:10 PDT', '2024-01-02 9:00 AM PST', '2024-01-02 09:00:00 CST');
    const times = async (options) => (await copies(path, options)).map((copy) => copy.receivedAt ?? copy);
    const known = ['2024-03-25T19:26:10Z', '2024-01-02T17:00Z'].map(Date.parse);
    const [summer, winter, shared] = await times();
    expect([summer, winter]).to.eql(known);
    expect(shared).to.include('give --timezone');
    expect(await times(flags('--timezone', 'Asia/Shanghai'))).to.eql([...known, Date.parse('2024-01-02T01:00Z')]);
  });

  describe('grades', () => {
    it("come from booksellers' words, and a defective copy has none", async () => {
      expect(await states(file('grade', 'Used - Like New', '九成新', 'Good', 'Poor', 'Damaged', ''))).to.eql([
        ...['good like-new', 'good very-good', 'good good', 'good acceptable', 'defective null', 'good null'],
      ]);
      expect(await states(file('condition,grade', 'good,', 'good,new', 'defective,new'))).to.eql([
        ...['good null', 'good new', 'defective null'],
      ]);
    });

    it('are in a condition column only if a word of it is nothing but a grade', async () => {
      expect(await states(file('condition', 'New', 'Good', 'Fine'))).to.eql(['good new', 'good good', 'good like-new']);
      const plain = file('Cond', 'New', 'Good', 'ok');
      expect(await states(plain)).to.eql(['good null', 'good null', 'good null']);
      expect(await notices(plain)).to.eql(['The copies stay ungraded: --column grade=Cond grades them.']);
      expect(await states(plain, flags('--column', 'grade=Cond'))).to.eql(['good new', 'good good', 'good null']);
    });

    it("may be a deployment's own", async () => {
      const [plus, plain, other] = await states(file('grade', 'a+', 'A', 'Fine'), { grades: ['A+', 'A'] });
      expect([plus, plain]).to.eql(['good A+', 'good A']);
      expect(other).to.include('nor A+, A');
    });

    it('are not in a column without a known word, such as one of school years', async () => {
      const path = file('Grade', '3', 'Year 7', '');
      expect(await states(path)).to.eql(['good null', 'good null', 'good null']);
      expect((await notices(path))[0]).to.include('--column grade=Grade');
      expect((await states(path, flags('--column', 'grade=Grade')))[0]).to.include('--value grade:3=');
      expect((await states(file('Grade', 'Fine', 'Year 7')))[1]).to.include('--value');
    });

    it('must agree', async () =>
      expect((await states(file('condition,grade', 'Fine,Fair')))[0]).to.include('is acceptable, but the condition'));
  });

  it('tells what each row fills', async () => {
    const path = file('condition,warehouse', 'good,', ',north');
    expect((await stockRows(path)).map((row) => row.filled)).to.eql([
      ['sn', 'isbn', 'condition'],
      ['sn', 'isbn', 'warehouse'],
    ]);
  });

  for (const content of ['007\n008\n', 'Barcode\n007\nBarcode\n008\n', `sn;isbn\n007;\n008;${BOOK}`]) {
    it(`reads the shelf scan ${JSON.stringify(content)}`, async () =>
      expect((await copies(save(content), { scan: true })).map((copy) => copy.sn)).to.eql(['007', '008']));
  }
});
