import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { expect } from 'chai';
import { fixKafkajs } from '../../src/kafka/kafkajs-fixes.js';
import { until } from '../support/until.js';
import { failureOf, mockServer } from './support.js';

const require = createRequire(import.meta.url);
const Connection = require('kafkajs/src/network/connection');
const Encoder = require('kafkajs/src/protocol/encoder');

const logger = { namespace: () => logger, debug() {}, warn() {}, error() {} };
const QUESTION = {
  request: { apiKey: 18, apiVersion: 0, apiName: 'ApiVersions', encode: async () => new Encoder() },
  response: { decode: async (bytes) => bytes, parse: async (bytes) => String(bytes) },
};

/** Its size, the request's correlation id, and a text. */
function answerTo(request: Buffer): Buffer {
  return Buffer.concat([Buffer.from([0, 0, 0, 10]), request.subarray(8, 12), Buffer.from('answer')]);
}

const answering = (socket) => socket.on('data', (request) => socket.write(answerTo(request)));

describe('a kafkajs connection, with our fixes', () => {
  let server, connection;

  async function open(serve, requestTimeout = 10_000) {
    server = await mockServer(serve);
    const socketFactory = ({ host, port, onConnect }) => connect({ host, port }, onConnect);
    const address = { host: '127.0.0.1', port: server.port };
    connection = new Connection({ ...address, logger, socketFactory, requestTimeout, connectionTimeout: 10_000 });
  }

  async function ask() {
    await connection.connect();
    return connection.send(QUESTION);
  }

  before(fixKafkajs);
  afterEach(async () => {
    server.close();
    await connection.disconnect();
  });

  it('does not spin when it is idle', async () => {
    await open(answering);
    expect(await ask()).to.equal('answer');
    expect(connection.requestQueue.throttleCheckTimeoutId, 'the timer that re-arms itself').to.equal(null);
  });

  it('still sends what a throttling broker made it hold back', async () => {
    await open(answering);
    await connection.connect();
    connection.requestQueue.maybeThrottle(50);
    expect(await ask()).to.equal('answer');
  });

  it('forgets the half of a response that a dying broker sent', async () => {
    const dying = (socket) => socket.on('data', (request) => socket.end(answerTo(request).subarray(0, 9)));
    await open((socket, number) => (number === 0 ? dying : answering)(socket));
    await failureOf(ask());
    await until('it is closed', () => !connection.isConnected());
    expect(await ask()).to.equal('answer');
  });

  it('opens one socket for callers that come together', async () => {
    await open(answering);
    await Promise.all([connection.connect(), connection.connect()]);
    expect(await ask()).to.equal('answer');
    expect(server.sockets).to.have.length(1);
  });

  it('fails a request that slips in while it closes', async () => {
    await open(() => {});
    await connection.connect();
    void connection.disconnect();
    const request = new Promise((resolve, reject) =>
      connection.requestQueue.push({ entry: { resolve, reject }, expectResponse: true, sendRequest() {} }),
    );
    expect((await failureOf(request)).message).to.equal('The connection was closed.');
  });

  it('gathers no listeners when it is closed again and again', async () => {
    await open((socket) => socket.on('data', () => socket.resetAndDestroy()));
    await failureOf(ask());
    for (let times = 0; times < 3; times++) await connection.disconnect();
    expect(connection.socket.listenerCount('connect')).to.equal(0);
  });

  it('leaves a socket that has gone silent', async () => {
    await open((socket, number) => number > 0 && answering(socket), 200);
    expect((await failureOf(ask())).name).to.equal('KafkaJSRequestTimeoutError');
    expect(await until('it is answered', ask, 10_000)).to.equal('answer');
  });
});
