import { connect } from 'node:net';
import { expect } from 'chai';
import { connectRedis } from '../../src/redis/connect.js';
import { until } from '../support/until.js';
import { failureOf, mockServer, testConfig } from './support.js';

describe('a Redis that hangs', () => {
  it('holds up no start, alone or as a Cluster', async () => {
    const silent = await mockServer(() => {});
    const url = `redis://127.0.0.1:${silent.port}`;
    const clients = await Promise.all([false, true].map((cluster) => connectRedis({ url, cluster })));
    try {
      for (const redis of clients) expect(await failureOf(redis.get('key'))).to.be.an('error');
    } finally {
      for (const redis of clients) redis.disconnect();
      silent.close();
    }
  });

  it('fails the call, and is replaced by whatever answers at its address', async () => {
    const { hostname, port } = new URL((await testConfig()).redis.url);
    const proxy = await mockServer((socket) => {
      const real = connect(Number(port), hostname);
      socket.on('close', () => real.destroy());
      socket.pipe(real).pipe(socket);
    });
    const redis = await connectRedis({ url: `redis://127.0.0.1:${proxy.port}`, cluster: false });
    try {
      expect(await redis.ping()).to.equal('PONG');
      proxy.sockets[0].unpipe();
      expect(await failureOf(redis.ping())).to.be.an('error');
      await until('it has a new connection', () => redis.ping(), 20_000);
    } finally {
      redis.disconnect();
      proxy.close();
    }
  });
});
