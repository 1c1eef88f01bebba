import { expect } from 'chai';
import { connect } from '../../src/client/index.js';
import { range } from '../../src/collections.js';
import { Writer } from '../../src/kafka/writer.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';

const source = 'shop';
const ELSEWHERE = { ...ADDRESS, line1: '2 Other Street' };

describe('the answer to a command, while the platform ships nothing', () => {
  let system: System;
  let service, client;

  async function post(path, body) {
    const response = await fetch(`${service.url}/v1/requests${path}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ source, ...body }),
    });
    const answer = await response.json();
    return { ...answer, is: `${response.status} ${answer.state ?? answer.reason}` };
  }
  const cli = async (...args) => {
    const { code, json, stderr } = await system.cli([...args, '--json', '--timeout', '40s']);
    return { code, stderr, ...json()[0] };
  };
  const outcomeOf = (sending, ...args) =>
    sending.then((sent) => sent.outcome(...args)).catch((error) => `!${error.reason}`);

  async function stocked(count = 1, fields = {}) {
    const book = newIsbn();
    await system.stock(copiesOf(book, count, fields));
    return book;
  }

  async function ordered(requestId, recipient = requestId) {
    const fields = { autoConfirm: true, express: true, address: { ...ADDRESS, recipient } };
    return outcomeOf(client.reserve(reserve(requestId, { [await stocked()]: 1 }, fields)), 'ordered');
  }

  before(async () => {
    system = await openSystem({ OUTBOUND_LONG_PAUSE: '1ms' });
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: null, byRecipient: { stubborn: { cancelRefused: 1 } } });
    client = await connect({ settings: system.env, source, timeoutMs: 40_000 });
  });
  after(async () => {
    await client?.close();
    await system?.close();
  });

  it("is the platform's refusal of a cancel, an amend or a pause, also when the command comes again", async () => {
    const requestId = 'refused';
    const { packages } = await ordered(requestId, 'stubborn');
    for (const [name, fields] of Object.entries({ cancel: { attempt: 1 }, amend: { address: ELSEWHERE }, pause: {} })) {
      for (const time of ['first', 'again']) {
        const viaHttp = await post(`/${requestId}/${name}?wait=40s`, { ...fields, commandId: `http ${name}` });
        expect(viaHttp.is, `${name} ${time}`).to.equal('409 cancel-refused');
        const viaClient = await outcomeOf(client[name]({ requestId, ...fields, commandId: name }));
        expect(viaClient, `${name} ${time}`).to.equal('!cancel-refused');
      }
    }
    expect((await post(`/${requestId}/cancel?wait=40s`, { attempt: 1 })).is).to.equal('409 cancel-refused');
    const { code, stderr, refusals, ...view } = await cli('cancel', requestId, '--wait');
    expect([code, refusals[0].reason]).to.eql([1, 'cancel-refused']);
    expect(stderr).not.to.contain('Stopped waiting');
    expect(view).to.deep.include({ state: 'ordered', paused: null, packages });
  });

  const CANCELS = {
    client: (requestId) => outcomeOf(client.cancel({ requestId, everyAttempt: true })),
    HTTP: (requestId) => post(`/${requestId}/cancel?wait=40s`, { everyAttempt: true }),
    'command line': (requestId) => cli('cancel', requestId, '--wait'),
    Kafka: (requestId) => system.send({ command: 'cancel', requestId, source, everyAttempt: true }),
  };
  for (const [entrance, cancel] of Object.entries(CANCELS)) {
    it(`ends a re-outbound that waits, for a cancel of every attempt by ${entrance}`, async () => {
      const requestId = `every-${entrance.slice(0, 4)}`;
      await ordered(requestId);
      const waiting = await client.reoutbound({ requestId, attempt: 1, address: ELSEWHERE });
      expect((await cancel(requestId))?.state).to.equal(entrance === 'Kafka' ? undefined : 'cancelled');
      expect(await outcomeOf(Promise.resolve(waiting))).to.equal('!attempt-ended');
      expect((await system.atRest(requestId))[0]).to.deep.include({ state: 'cancelled', attempt: 1 });
    });
  }

  for (const entrance of ['client', 'HTTP', 'Kafka']) {
    it(`asks for an id when that cancel by ${entrance} comes again after a re-outbound, which goes on`, async () => {
      const requestId = `retry-${entrance}`;
      const lastEvent = async () => (await system.show(requestId)).timeline.at(-1);
      await ordered(requestId);
      await CANCELS[entrance](requestId);
      await system.untilState(requestId, 'cancelled');
      await outcomeOf(client.reoutbound({ requestId, attempt: 1 }), 'ordered');
      const answer = await CANCELS[entrance](requestId);
      expect(answer?.is ?? answer).to.equal({ client: '!command-id-needed', HTTP: '409 command-id-needed' }[entrance]);
      await system.caughtUp();
      expect(await lastEvent()).to.include({ reason: 'command-id-needed', state: 'ordered', attempt: 2 });
      const meant = await post(`/${requestId}/cancel?wait=40s`, { everyAttempt: true, commandId: 'meant' });
      expect(meant).to.include({ is: '200 cancelled', attempt: 2 });
    });
  }

  it('is the present state over HTTP when a command without an id comes again after its attempt', async () => {
    const requestId = 'late-retry';
    await ordered(requestId);
    const cancel = () => post(`/${requestId}/cancel?until=cancelled`, { attempt: 1 });
    expect((await cancel()).is).to.equal('200 cancelled');
    await outcomeOf(client.reoutbound({ requestId, attempt: 1 }), 'ordered');
    expect(await cancel()).to.include({ is: '200 ordered', attempt: 2 });
  });

  it('is about the attempt that the command line saw', async () => {
    const requestId = 'seen';
    await outcomeOf(client.reserve(reserve(requestId, { [await stocked()]: 1 })));
    for (const name of ['pause', 'cancel']) await cli(name, requestId);
    const sent = (await system.read('commands')).filter((it) => it.requestId === requestId).slice(-2);
    expect(sent[1]).to.include({ command: 'cancel', attempt: 1, everyAttempt: false, dropWaiting: true });
    expect(sent[0]).to.include({ command: 'pause', attempt: 1 });
  });

  it('leaves a cancel for a mistyped id in the status, until its reserve comes', async () => {
    await system.send({ command: 'cancel', requestId: 'mistyped', source, attempt: 1, reason: 'private' });
    await system.caughtUp();
    const { stdout } = await system.cli(['status']);
    expect(stdout).to.match(/waiting cancels +1 .*\n +mistyped {2}sent .* by shop: it waits for a reserve .* until 20/);
    const { waitingCancels } = await (await fetch(`${service.url}/console-api/attention`)).json();
    expect(waitingCancels.items.map(({ requestId }) => requestId)).to.eql(['mistyped']);
    expect(await outcomeOf(client.reserve(reserve('mistyped', { [newIsbn()]: 1 })))).to.equal('!requested');
    expect((await system.cli(['status'])).stdout).to.match(/waiting cancels +0\n/);
  });

  it("is not another order's state, however often that is delivered", async () => {
    const [requestId, book] = ['reused', await stocked(3)];
    const theirs = await outcomeOf(client.reserve(reserve(requestId, { [book]: 1 })));
    await service.stop();
    const ours = await client.reserve(reserve(requestId, { [book]: 2 }));
    const { names, registry, kafka } = system.gateway;
    const value = (await registry.codecFor(['events'], names)).encode('events', { ...theirs, part: 1, parts: 1 });
    const record = { topic: names.events, partition: partitionOf(requestId, 4), key: requestId, value };
    await new Writer(kafka).send([record, record]);
    const outcome = outcomeOf(Promise.resolve(ours));
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: null });
    expect(await outcome).to.equal('!request-id-reused');
  });

  it('is its own for each of many callers at once, also without command ids', async () => {
    const book = await stocked(60);
    const answers = await Promise.all(
      range(40).map((number) => post('?wait=40s', reserve(`rush-${number >> 1}`, { [book]: 1 + (number % 2) }))),
    );
    for (const number of range(20)) {
      const pair = answers.slice(2 * number, 2 * number + 2);
      expect(pair.map(({ is }) => is)).to.have.members(['200 reserved', '409 request-id-reused']);
      const winner = pair.findIndex(({ state }) => state);
      expect(pair[winner].lines[0].sns).to.have.length(1 + winner);
    }
  });

  it('asks for an id for a re-outbound that was refused while it waited, and then is not final', async () => {
    const requestId = 'again';
    await ordered(requestId);
    const call = { requestId, attempt: 1, address: ELSEWHERE };
    const refused = outcomeOf(Promise.resolve(await client.reoutbound(call)));
    await outcomeOf(client.cancel({ requestId, everyAttempt: true }));
    expect(await refused).to.equal('!attempt-ended');
    expect(await outcomeOf(client.reoutbound(call))).to.equal('!command-id-needed');
    for (const commandId of ['first', 'again'])
      expect(await outcomeOf(client.reoutbound({ ...call, commandId })), commandId).to.include({ attempt: 2 });
    expect(await outcomeOf(client.reoutbound({ requestId, attempt: 1 }))).to.equal('!stale-attempt');
  });

  it('comes when the goal is reached or out of reach', async () => {
    const book = await stocked(2);
    const order = (id) => reserve(id, { [book]: 1 }, { autoConfirm: true, source });
    expect((await post('?until=ordered', order('goal-http'))).is).to.equal('200 ordered');
    expect((await post('?until=reserved', order('goal-http'))).is).to.equal('200 ordered');
    const submitted = await system.cli(['submit', '-', '--until', 'ordered'], JSON.stringify(order('goal-cli')));
    expect([submitted.code, submitted.stdout]).to.eql([0, 'goal-cli  ordered  attempt 1  1 of 1 copy\n']);
    expect((await post('?until=shipped', order('goal-missed'))).is).to.equal('200 rejected');

    const { packages } = await system.show('goal-http');
    const moved = await post('/goal-http/amend?until=ordered', { commandId: 'move', address: ELSEWHERE });
    expect(moved.is).to.equal('200 ordered');
    expect(moved.packages[0].orderId).not.to.equal(packages[0].orderId);
  });

  it('follows the client through amend, pause and resume', async () => {
    const [requestId, kept, dropped] = ['changed', await stocked(), await stocked()];
    const { version, lines } = await outcomeOf(client.reserve(reserve(requestId, { [kept]: 1, [dropped]: 1 })));
    const amend = (fields) => outcomeOf(client.amend({ requestId, ...fields }));
    expect(await amend({ lines: [{ isbn: kept, quantity: 2 }] })).to.equal('!out-of-stock');
    expect(await amend({ express: true, ifVersion: version })).to.equal('!stale-version');
    const { version: ifVersion } = await client.lookUp(requestId);
    expect((await amend({ lines: [{ isbn: kept, quantity: 1 }], ifVersion })).lines).to.eql([lines[0]]);

    await outcomeOf(client.pause({ requestId, reason: 'first' }));
    const resume = { requestId, commandId: 'resume' };
    expect((await outcomeOf(client.resume(resume))).paused).to.equal(null);
    await outcomeOf(client.pause({ requestId, reason: 'second' }));
    expect((await outcomeOf(client.resume(resume))).paused.reason).to.equal('second');
    const confirm = await client.confirm({ requestId, attempt: 1 });
    expect((await client.lookUp(requestId)).paused.reason).to.equal('second');
    await client.resume({ requestId });
    expect((await confirm.outcome('ordered')).paused).to.equal(null);
  });

  it('comes over HTTP only when a dropped copy is free', async () => {
    const book = await stocked(2);
    await post('?wait=40s', reserve('dropping', { [book]: 2 }));
    const amended = await post('/dropping/amend?wait=40s', { commandId: 'drop', lines: [{ isbn: book, quantity: 1 }] });
    expect(amended).to.include({ is: '200 reserved', atRest: true });
    expect((await (await fetch(`${service.url}/v1/copies/${book}-00002`)).json()).status).to.equal('available');
  });

  it('is its own for each line of a file without ids, also when the file is sent again', async () => {
    const [requestId, book] = ['filed', await stocked(2)];
    await outcomeOf(client.reserve(reserve(requestId, { [book]: 2 })));
    const lines = [
      { command: 'amend', commandId: 'less', lines: [{ isbn: book, quantity: 1 }] },
      // It comes while the dropped copy goes back, so no event names it.
      { command: 'confirm', attempt: 1 },
      { command: 'cancel', attempt: 1 },
      reserve(requestId, { [book]: 2 }),
      reserve(requestId, { [book]: 3 }),
    ];
    const file = lines.map((line) => JSON.stringify({ requestId, source, ...line })).join('\n');
    for (const time of ['first', 'again']) {
      const { code, stderr, json } = await system.cli(['submit', '-', '--wait', '--json', '--timeout', '40s'], file);
      const [{ state, refusals }] = json();
      expect(stderr).not.to.contain('Stopped waiting');
      expect([code, state, refusals.map(({ reason }) => reason)], time).to.eql([1, 'cancelled', ['request-id-reused']]);
    }
  });

  it('is printed by the command line, with the pause, the grades and the warehouses', async () => {
    const [requestId, book] = ['printed', await stocked(1, { grade: 'new', warehouse: 'north' })];
    const lines = [{ isbn: book, quantity: 1, grades: ['new'] }];
    await outcomeOf(client.reserve(reserve(requestId, {}, { lines, warehouses: ['main', 'north'] })));
    const { version } = await system.show(requestId);
    const amended = await cli('amend', requestId, '--hold-until', '2h', '--express', '--if-version', `${version}`);
    expect(amended).to.include({ code: 0, express: true });
    expect(Date.parse(amended.expiresAt) - Date.now()).to.be.within(7_000_000, 7_200_000);

    await cli('pause', requestId, '--reason', 'checking\nthe payment', '--wait');
    const [shown, status] = await Promise.all([system.cli(['show', requestId]), system.cli(['status'])]);
    for (const text of ['reserved  paused', 'warehouses main, north  express', `${book}-00001 (new)`])
      expect(shown.stdout).to.contain(text);
    expect(status.stdout).to.match(/paused for long +1 .*\n +printed {2}paused since .*: checking\\u000athe payment/);
  });
});
