import { expect } from 'chai';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';
import { newOrder } from './fixtures.js';

describe('an outage of the platform, as an operator sees it', () => {
  let system;
  before(async () => (system = await openSystem()));
  after(() => system?.close());

  it('is in the log, the metrics and the status of another process, until it ends', async () => {
    const { simulator, url } = await system.run();
    const metrics = async () => (await fetch(`${url}/metrics`)).text();
    const failingSince = async () =>
      Number(/^outbound_platform_failing_since_seconds\S* (\S+)/m.exec(await metrics())[1]);
    const news = () => system.logLines.map(({ msg }) => msg).filter((line) => line.startsWith('The platform is'));
    const { address, items } = newOrder();
    const [{ isbn }] = items;
    await system.stock([{ sn: 'sn1', isbn }]);
    simulator.setBehaviour({ outage: true });
    const began = Date.now();
    await system.send({
      requestId: 'r1',
      businessType: 'purchase',
      address,
      lines: [{ isbn, quantity: 1 }],
      autoConfirm: true,
    });

    expect(1000 * (await until('the metrics say so', failingSince))).to.be.within(began, Date.now());
    const { stdout } = await system.cli(['status']);
    expect(stdout).to.match(/^ {2}failing since 2\S+Z: HTTP 503\n {2}create unknown +\d+ +\d+\n {2}probe unknown/m);

    simulator.setBehaviour({});
    await system.untilState('r1', 'shipped');
    await until('the metrics say that it is over', async () => (await failingSince()) === 0);
    expect((await metrics()).split('\n')).to.include(
      'outbound_platform_calls_total{call="create",outcome="order",platform="default"} 1',
    );
    expect(await metrics()).to.match(/^outbound_platform_call_seconds_count\{call="probe",platform="default"\} [1-9]/m);
    expect(news()).to.eql(['The platform is failing; orders wait', 'The platform is back']);
  });
});
