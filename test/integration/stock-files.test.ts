import { utimesSync } from 'node:fs';
import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { findPlacedCopies, recordVersionOf } from '../../processors/matching/index.js';
import { iso } from '../../src/time.js';
import { useFiles } from '../files/support.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

describe('files against the records', () => {
  const save = useFiles();
  let system: System;
  let simulator;

  const fileOf = (...lines) => save(lines.join('\n'));
  const stock = (...args) => system.cli(['stock', ...args]);
  async function recordsOf(...sns) {
    const known = await findPlacedCopies(system.db, sns);
    return sns.map((sn) => known.get(sn));
  }
  const fieldOf = async (field, ...sns) => (await recordsOf(...sns)).map((copy) => copy?.[field]);
  async function take(state, { sn, isbn, warehouse }) {
    const requestId = `for-${sn}`;
    const autoConfirm = state !== 'reserved';
    simulator.setBehaviour({ shipAfterMs: state === 'shipped' ? 0 : 3_600_000 });
    await system.send(reserve(requestId, {}, { lines: [{ isbn, sns: [sn] }], warehouse, autoConfirm }));
    await system.untilState(requestId, state);
  }

  before(async () => {
    system = await openSystem();
    ({ simulator } = await system.run());
  });
  after(() => system.close());

  describe('a count', () => {
    async function shelve(warehouse, count) {
      const copies = copiesOf(newIsbn(), count, { warehouse });
      await system.stock(copies);
      return copies.map(({ sn }) => sn);
    }
    /** A time that is after all that has happened, and not after what happens next. */
    async function now() {
      const time = Date.now() + 1;
      await until('the clock has moved', () => Date.now() >= time);
      return iso(time);
    }
    const count = (scan, warehouse, ...flags) => stock('count', scan, '--warehouse', warehouse, ...flags);
    const apply = async (scan, warehouse, ...flags) =>
      count(scan, warehouse, '--since', await now(), '--apply', ...flags);
    const howMany = async (field, value, sns) => (await fieldOf(field, ...sns)).filter((it) => it === value).length;

    it('names each kind of difference, and settles them only with --apply', async () => {
      const [isbn, warehouse] = [newIsbn(), 'counted'];
      const copy = (sn) => ({ sn, isbn, warehouse });
      const others = await shelve(warehouse, 20);
      await system.stock([...['missing', 'leaves', 'found', 'sent'].map(copy), { sn: 'strayed', isbn }]);
      await shelve('main', 5);
      await system.stock([{ operation: 'write-off', sn: 'found', isbn }]);
      await take('shipped', copy('sent'));
      const since = await now();
      const rows = [...others, 'leaves', 'found', 'sent', 'strayed', 'nameless'].map((sn) => `${sn},`);
      const scan = fileOf('sn,isbn', ...rows, `named,${isbn}`);
      await take('shipped', copy('leaves'));
      const sns = ['missing', 'leaves', 'found', 'sent', 'strayed', 'named'];
      const before = await recordsOf(...sns);

      const compared = await count(scan, warehouse, '--since', since, '--json');
      const [{ missing, unexpected, elsewhere, ...counts }] = compared.json();
      expect(counts).to.include({ scanned: 26, matching: 20, meanwhile: 1 });
      expect([missing, unexpected, elsewhere].map((list) => list.map(({ sn }) => sn))).to.eql([
        ['missing'],
        ['found', 'named', 'nameless', 'sent'],
        ['strayed'],
      ]);
      const misspelt = await apply(scan, 'conuted');
      expect(misspelt.stderr).to.include('conuted, which has 0 on record');
      expect([compared.code, misspelt.code, await recordsOf(...sns)]).to.eql([1, 1, before]);

      await count(scan, warehouse, '--since', since, '--apply');
      expect((await recordsOf(...sns)).map((it) => `${it.status} ${it.warehouse}`)).to.eql(
        ['written-off', 'shipped', 'available', 'shipped', 'available', 'available'].map((it) => `${it} counted`),
      );
    });

    it('changes nothing for a scan that stopped, until the exact number is confirmed', async () => {
      const sns = await shelve('stopped', 200);
      const scan = fileOf(...sns.slice(0, 2));
      for (const flags of [[], ['--confirm', '200']]) {
        const { code, stderr } = await apply(scan, 'stopped', ...flags);
        expect(stderr).to.include('add --confirm 198.');
        expect([code, await howMany('status', 'available', sns)]).to.eql([1, 200]);
      }
      expect((await apply(scan, 'stopped', '--confirm', '198')).code).to.equal(0);
      expect(await howMany('status', 'written-off', sns)).to.equal(198);
    });

    it('changes nothing for half a scan of a small warehouse', async () => {
      const sns = await shelve('small', 8);
      expect((await apply(fileOf(...sns.slice(4)), 'small')).stderr).to.include('--confirm 4.');
      expect(await howMany('status', 'available', sns)).to.equal(8);
    });

    it("changes nothing for another site's scan with a stray copy", async () => {
      const [here, there] = [await shelve('here', 20), await shelve('there', 20)];
      const { code, stderr } = await apply(fileOf(here[0], ...there), 'here');
      expect(stderr).to.include('write-off 19').and.include('move 20').and.include('--confirm 39.');
      expect([code, await howMany('status', 'available', here), await howMany('warehouse', 'there', there)]).to.eql([
        1, 20, 20,
      ]);
    });

    it('does not empty a small warehouse into a large one', async () => {
      const [large, kiosk] = [await shelve('large', 200), await shelve('kiosk', 8)];
      expect((await apply(fileOf(...large, ...kiosk), 'large')).stderr).to.include('takes 8 from kiosk');
      expect(await howMany('warehouse', 'kiosk', kiosk)).to.equal(8);
    });

    it('needs the start of the scan, and spares what was shelved behind the scanner', async () => {
      const [lost, ...scanned] = await shelve('busy', 10);
      const since = await now();
      const [late] = await shelve('busy', 1);
      const scan = fileOf(...scanned);
      const undated = await count(scan, 'busy', '--apply');
      expect([undated.code, undated.stderr]).to.satisfy(([code, text]) => code === 2 && /needs --since/.test(text));
      expect((await count(scan, 'busy', '--since', since, '--apply')).code).to.equal(0);
      expect(await fieldOf('status', lost, late)).to.eql(['written-off', 'available']);
    });

    it('refuses a start that is after the file was saved', async () => {
      const scan = fileOf(...(await shelve('yesterday', 1)));
      utimesSync(scan, new Date(), new Date(Date.now() - 86_400_000));
      expect((await count(scan, 'yesterday', '--since', '3h', '--apply')).stderr).to.include('was saved before that');
    });

    it('names a held copy that is not on the shelf, unless its order has gone out', async () => {
      const [isbn, warehouse] = [newIsbn(), 'holding'];
      const [there, absent, picked] = ['held-there', 'held-absent', 'held-picked'].map((sn) => ({
        sn,
        isbn,
        warehouse,
      }));
      await system.stock([there, absent, picked]);
      await take('reserved', there);
      await take('reserved', absent);
      await take('ordered', picked);
      const result = await apply(fileOf(there.sn), warehouse, '--json');
      const [{ missing, ...counts }] = result.json();
      expect(counts).to.include({ matching: 1, reserved: 1 });
      expect(missing.map(({ sn, holder, operation }) => [sn, holder, operation])).to.eql([
        [absent.sn, 'for-held-absent', null],
      ]);
      expect([result.code, await fieldOf('status', absent.sn)]).to.eql([1, ['held']]);

      const since = await now();
      await system.send({ command: 'cancel', requestId: 'for-held-absent', attempt: 1 });
      await system.untilState('for-held-absent', 'cancelled');
      const again = await count(fileOf(there.sn), warehouse, '--since', since, '--apply');
      expect(again.stdout).to.match(/held-absent.*left to you/);
      expect(again.code).to.equal(1);
    });

    it('applies nothing by a time that does not say its zone', async () => {
      const flags = ['--warehouse', 'north', '--since', '2024-03-25T08:00', '--apply'];
      const { code, stderr } = await stock('count', fileOf('any'), ...flags);
      expect([code, stderr.includes('does not say its time zone')]).to.eql([1, true]);
    });

    it('takes no SN in another case or without its zeros for another copy', async () => {
      const [isbn, warehouse] = [newIsbn(), 'typed'];
      const others = await shelve(warehouse, 20);
      await system.stock(['Bk-1', '000711'].map((sn) => ({ sn, isbn, warehouse })));
      for (const scan of [
        fileOf('bk-1', '711', ...others),
        fileOf('sn,isbn', `bk-1,${isbn}`, `711,${isbn}`, ...others.map((sn) => `${sn},`)),
      ]) {
        const { code, stderr } = await apply(scan, warehouse);
        expect(stderr).to.include('differs from the known "Bk-1"').and.include('2 bad rows');
        expect(code).to.equal(1);
      }
      expect(await fieldOf('status', 'Bk-1', '000711', 'bk-1', '711')).to.eql([
        'available',
        'available',
        undefined,
        undefined,
      ]);
    });
  });

  describe('an import', () => {
    const importing = async (file, ...flags) => {
      const { code, json } = await stock('import', file, '--json', ...flags);
      return { code, ...json()[0] };
    };

    it('refuses a new SN that looks like one of the same book, unless the user insists', async () => {
      const [isbn, other] = [newIsbn(), newIsbn()];
      await importing(fileOf('sn,isbn', ...['000811', 'AB-007', 'Ж-1', '100', '5'].map((sn) => `${sn},${isbn}`)));
      const alike = ['811', 'ab-7', 'ж-1', '005'].map((sn) => `${sn},${isbn}`);
      const again = fileOf('sn,isbn', ...alike, `10,${isbn}`, `0811,${other}`, `000811,${isbn}`);
      const refused = await importing(again);
      expect(refused).to.include({ code: 1, applied: 0, invalid: 4 });
      expect(refused.errors[0].message).to.include('"000811"').and.include('--allow-similar-sns');
      expect(await importing(again, '--skip-invalid')).to.include({ applied: 2, unchanged: 1, invalid: 4 });
      expect(await importing(again, '--allow-similar-sns')).to.include({ code: 0, applied: 4 });
      expect(await importing(again)).to.include({ code: 0, unchanged: 7 });
    });

    it('refuses two such SNs in one file', async () => {
      const isbn = newIsbn();
      const { errors } = await importing(fileOf('sn,isbn', `0911,${isbn}`, `911,${isbn}`));
      expect(errors.map(({ row, message }) => [row, /that of row 2/.test(message)])).to.eql([[3, true]]);
    });

    /** Exports two copies, and then marks the first as defective. */
    async function staleExport(warehouse) {
      const isbn = newIsbn();
      const sns = ['torn', 'fine'].map((name) => `${warehouse}-${name}`);
      await system.stock(sns.map((sn) => ({ sn, isbn, warehouse, supplier: `of-${sn}` })));
      const { stdout } = await stock('export', '--warehouse', warehouse);
      await system.stock([{ operation: 'mark-defective', sn: sns[0], isbn }]);
      return { isbn, sns, text: stdout, edited: (sn) => fileOf(stdout.replace(`of-${sn}`, 'Edited')) };
    }

    it('applies the edit of an export, and leaves alone a copy that has changed since', async () => {
      const { sns, edited } = await staleExport('stale');
      expect(await importing(edited(sns[1]), '--update')).to.include({ code: 0, updated: 1, refused: 0 });
      expect(await fieldOf('condition', ...sns)).to.eql(['defective', 'good']);
      expect(await fieldOf('supplier', sns[1])).to.eql(['Edited']);
      expect(await importing(edited(sns[1]), '--update')).to.include({ code: 0, updated: 0 });
    });

    it('refuses the edit of a row whose copy has changed since, unless the user overwrites it', async () => {
      const { sns, edited } = await staleExport('clash');
      const { code, refusals } = await importing(edited(sns[0]), '--update');
      expect([code, refusals.map(({ reason }) => reason)]).to.eql([1, ['outdated']]);
      expect(await fieldOf('condition', sns[0])).to.eql(['defective']);
      expect(await importing(edited(sns[0]), '--overwrite')).to.include({ code: 0, updated: 1 });
      expect(await fieldOf('condition', sns[0])).to.eql(['good']);
    });

    it('lets no row without a version bring back what a copy once was', async () => {
      const { sns, text } = await staleExport('unversioned');
      const file = fileOf(text.replace(/,[^,\n]*$/gm, ''));
      expect(await importing(file, '--update')).to.include({ code: 1, refused: 1, updated: 0 });
      expect(await fieldOf('condition', sns[0])).to.eql(['defective']);
    });

    it('has its correction refused when the copy changes on the way', async () => {
      const [sn, isbn] = ['raced', newIsbn()];
      await system.stock([{ sn, isbn }]);
      const recordVersion = recordVersionOf((await recordsOf(sn))[0]);
      await system.stock([{ operation: 'mark-defective', sn, isbn }]);
      const [answer] = await system.stock([{ operation: 'correct', sn, isbn, condition: 'good', recordVersion }]);
      expect(answer).to.include({ outcome: 'refused', reason: 'outdated' });
    });
  });

  it('leave a clean audit', async () => {
    await system.caughtUp();
    expect((await runAudit(system.deployment, {})).findings).to.eql([]);
  });
});
