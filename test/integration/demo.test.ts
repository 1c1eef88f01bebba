import { expect } from 'chai';
import { connectRedis } from '../../src/redis/connect.js';
import { withAdmin } from '../support/kafka-admin.js';
import { openSystem, spawnCli, type System } from '../support/system.js';
import { until } from '../support/until.js';

describe('outbound demo', () => {
  /** The deployment that the user's settings name. */
  let system: System;
  before(async () => (system = await openSystem()));
  after(() => system?.close());

  async function tracesOf(namespace) {
    const redis = await connectRedis(system.config.redis);
    const names = [
      ...(await redis.keys(`${namespace}*`).finally(() => redis.disconnect())),
      ...(await withAdmin(system.gateway.kafka, (admin) => admin.listTopics())),
      ...(await system.db.admin().listDatabases({ nameOnly: true })).databases.map(({ name }) => name),
      ...(await (await fetch(`${system.config.registry.url}/subjects`)).json()),
    ];
    return names.filter((name) => name.startsWith(namespace));
  }

  let killedNamespace;

  it('tells each journey up to its tracking number, and leaves the deployment of the settings alone', async () => {
    const { code, stdout, stderr } = await system.cli(['demo']);
    expect({ code, stderr }).to.eql({ code: 0, stderr: '' });
    expect(stdout.match(/shipped +tracking number TRK-\S+/g)).to.have.length(5);
    expect(stdout).to.match(/cancel-order[^]*release-copies[^]*cancelled[^]*re-outbound: attempt 2[^]*shipped/);
    for (const name of ['requests', 'copies']) expect(await system.db.collection(name).countDocuments()).to.equal(0);
  });

  it('ships through a Tryton server of its own', async function () {
    // The first use installs Tryton.
    this.timeout(600_000);
    const { code, stdout } = await system.cli(['demo', '--platform', 'tryton']);
    expect(code).to.equal(0);
    expect(stdout.match(/shipped +tracking number TRK-\d+$/gm)).to.have.length(5);
    expect(stdout).to.match(/cancel-order[^]*release-copies[^]*cancelled[^]*re-outbound: attempt 2[^]*shipped/);
  });

  function serve(...options) {
    const demo = spawnCli(['demo', '--serve', '--json', ...options], system.env);
    const started = until('the console is open', () => {
      const lines = demo.output.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      return lines.at(-1).url && lines;
    });
    return { ...demo, started };
  }
  const overviewAt = async (url) => (await fetch(`${url}/console-api/overview`)).json();

  it('prints JSON, and serves traffic with things that need attention', async () => {
    const demo = serve();
    try {
      const [single, first, second, returned, resent, { url, namespace }] = await demo.started;
      killedNamespace = namespace;
      for (const request of [single, first, second, returned, resent]) expect(request.state).to.equal('shipped');
      expect(first.packages).to.eql(second.packages).and.not.eql(single.packages);
      expect(returned.businessType).to.equal('defective-return');
      expect(resent.attempt).to.equal(2);
      await until('there is one of each', async () => {
        const { deadLetters, flags, quarantined, requests } = await overviewAt(url);
        return deadLetters > 0 && flags > 0 && quarantined > 0 && requests.shipped > 5;
      });
    } finally {
      demo.child.kill('SIGKILL');
      await demo.finished;
    }
  });

  it('clears up after a killed demo, after each round of traffic and after Ctrl-C', async () => {
    expect(await tracesOf(killedNamespace)).not.to.eql([]);
    const demo = serve('--start-over-after', '10');
    try {
      const { url, namespace } = (await demo.started).at(-1);
      const next = await until('it has started over at the same address', async () => {
        const overview = await overviewAt(url);
        return overview.namespace !== namespace && overview.namespace;
      });
      demo.child.kill('SIGINT');
      expect((await demo.finished).code).to.equal(0);
      for (const used of [killedNamespace, namespace, next]) expect(await tracesOf(used)).to.eql([]);
    } finally {
      demo.child.kill('SIGKILL');
    }
  });
});
