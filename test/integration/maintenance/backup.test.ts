import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { condaPackages } from '../../../local/stack/conda.js';
import { freePorts } from '../../../local/stack/ports.js';
import { ScratchStack } from '../../../local/stack/stack.js';
import { range } from '../../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { expectSound, openWithPlatform } from './support.js';

describe("the runbook's backup and restore", () => {
  let folder, mongo, system;
  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-backup-'));
    // A dump with the oplog covers a whole server, so the test has one of its own.
    mongo = new ScratchStack(join(folder, 'stack'), { ports: await freePorts() });
    await mongo.start('mongodb');
    system = await openWithPlatform(
      { shipAfterMs: 150, shipShort: 0.05, cancelRefused: 0.2 },
      { OUTBOUND_MONGO_URL: mongo.env().OUTBOUND_MONGO_URL },
    );
  });
  after(async () => {
    await system?.close();
    await mongo.remove();
    await rm(folder, { recursive: true });
  });

  it('sells no copy twice and ships no request twice, from a dump that was taken under traffic', async () => {
    const tools = await condaPackages('mongo-tools=100.13.0');
    const tool = (name: string, ...args: string[]) =>
      promisify(execFile)(join(tools, 'bin', name), [
        `--uri=${system.config.mongoUrl}`,
        `--archive=${join(folder, 'backup.gz')}`,
        '--gzip',
        ...args,
      ]);
    const books = range(6).map(() => newIsbn());
    const ids: string[] = [];
    async function trade(count: number) {
      const commands = range(count).flatMap(() => {
        const number = ids.push(`r${ids.length}`) - 1;
        const address = { ...ADDRESS, recipient: `reader ${number % 3}` };
        const lines = { [books[number % 6]]: 1, [books[(number + 1) % 6]]: 2 };
        const fill = ['all', 'partial', 'all', 'backorder'][number % 4];
        const earlier = { requestId: `r${number - 15}`, attempt: 1 };
        return [
          reserve(`r${number}`, lines, { address, fill, autoConfirm: true }),
          ...(number >= 15 && number % 5 === 0 ? [{ command: 'cancel', ...earlier }] : []),
          ...(number >= 15 && number % 10 === 0 ? [{ command: 'reoutbound', ...earlier }] : []),
        ];
      });
      await system.send(...commands);
      await system.stock(range(3 * count).map((index) => ({ sn: `${ids.length}-${index}`, isbn: books[index % 6] })));
    }

    const worker = await system.run();
    await system.stock(books.flatMap((book) => copiesOf(book, 3)));
    while (ids.length < 60) await trade(6);
    let dumped = false;
    const dumping = tool('mongodump', '--oplog').finally(() => (dumped = true));
    while (!dumped) await trade(6);
    await dumping;
    for (const last = ids.length + 90; ids.length < last;) await trade(6);
    await worker.stop();

    await system.db.dropDatabase();
    await tool('mongorestore', '--oplogReplay');
    const recovery = await system.cli(['recover', '--json']);
    expect(recovery.code, recovery.stderr).to.equal(0);
    expect(recovery.json()[0].ordersAdopted).to.be.above(0);
    expect(recovery.json()[0].correctedSns).to.deep.equal([]);

    await system.run();
    await system.caughtUp();
    await system.atRest(...ids);
    await until('no order is open', async () => (await system.platform.orders()).every((it) => it.status !== 'open'));
    await expectSound(system);
    const shipped = (await system.platform.orders()).filter((order) => order.status === 'shipped');
    const sns = shipped.flatMap((order) => order.items.map((item) => item.sn));
    expect(new Set(sns).size).to.equal(sns.length);
    const requestIds = shipped.flatMap((order) => {
      const left = new Set(order.shipments.flatMap((shipment) => shipment.sns));
      return [...new Set(order.items.filter((item) => left.has(item.sn)).map((item) => item.requestId))];
    });
    expect(new Set(requestIds).size).to.equal(requestIds.length);
    const state = { $in: ['shipped', 'partially-shipped'] };
    expect(await system.db.collection('requests').distinct('_id', { state })).to.have.members(requestIds);
  });
});
