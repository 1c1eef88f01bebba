import { expect } from 'chai';
import { topicNames } from '../../src/contract/topics.js';
import { Registry } from '../../src/kafka/registry.js';
import { failureOf, mockServer } from './support.js';

describe('registering a schema', () => {
  let server;

  async function register(statusOfCall) {
    server = await mockServer((socket, number) =>
      socket.once('data', () => socket.end(`HTTP/1.1 ${statusOfCall(number)} Answer\r\nconnection: close\r\n\r\n`)),
    );
    const registry = new Registry({ url: `http://127.0.0.1:${server.port}`, credentials: null });
    await registry.register('deadLetters', topicNames(null));
  }

  afterEach(() => server.close());

  it('gets past a conflict that was only a race', async () => {
    await register((number) => (number === 0 ? 409 : 200));
    expect(server.sockets.length).to.be.above(1);
  });

  it('calls a lasting conflict incompatible', async () => {
    expect((await failureOf(register(() => 409))).message).to.include('not compatible');
  });
});
