import { expect } from 'chai';
import semver from 'semver';
import { readPackageFile } from '../../src/package-files.js';

describe('a production install', () => {
  // We depend on light-my-request only to keep Fastify to a version whose `cookie` runs on Node 20.
  it('has no package that asks for a newer Node than the oldest that we name', () => {
    const { packages } = JSON.parse(readPackageFile('package-lock.json'));
    const oldest = semver.minVersion(packages[''].engines.node);
    const asking = Object.entries(packages).filter(([, { dev, engines }]) => !dev && engines?.node);
    expect(asking).to.have.length.above(20);
    expect(asking.flatMap(([name, { engines }]) => (semver.satisfies(oldest, engines.node) ? [] : name))).to.eql([]);
  });
});
