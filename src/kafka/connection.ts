import { connect as connectPlain, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { KafkaSettings } from '../config/config.js';
import { KafkaFailure } from './failure.js';
import { API_KEYS, Encoder, exchangeFor, Wire, type Answers, type Api, type Versions } from './kafkajs.js';

const DEADLINE_MS = 5_000;
const KEEP_ALIVE_MS = 30_000;
/** kafkajs fails a whole answer for one bad topic or partition in it. The callers of these look at each. */
const ITEMISED = new Set<Api>(['Metadata', 'Produce', 'Fetch', 'CreateTopics', 'CreatePartitions']);

const ignore = () => {};
const SILENT = { namespace: () => SILENT, debug: ignore, info: ignore, warn: ignore, error: ignore };

export interface CallOptions {
  deadlineMs?: number;
  /** Sent instead of what kafkajs would make of the fields. */
  body?: Buffer;
}

interface Call {
  startedAt: number;
  fail(failure: KafkaFailure): void;
}

/**
 * One socket to one broker. The first sign of trouble closes it for good and fails all its calls, because a kafkajs
 * connection that is used again after trouble misreads answers, loses requests or writes to a dead socket.
 */
export class Connection {
  private failure: KafkaFailure | null = null;
  private readonly calls = new Set<Call>();
  private readonly wire: Wire;
  private readonly handshake: Promise<Versions>;
  private socket: Socket | null = null;

  constructor(
    readonly address: string,
    { tls, sasl }: Pick<KafkaSettings, 'tls' | 'sasl'>,
  ) {
    const colon = address.lastIndexOf(':');
    const [host, port] = [address.slice(0, colon), Number(address.slice(colon + 1))];
    const socketFactory = ({ onConnect }: { onConnect: () => void }) => {
      const servername = isIP(host) ? undefined : host;
      this.socket = tls
        ? connectTls({ host, port, servername, ...tls }, onConnect)
        : connectPlain(port, host, onConnect);
      this.socket.on('error', (error) => this.close(error)).on('end', () => this.close('it closed the connection'));
      // A call's deadline keeps the process alive, and an idle connection does not.
      return this.socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true).unref();
    };
    this.wire = new Wire({
      host,
      port,
      socketFactory,
      sasl: sasl && { ...sasl },
      clientId: 'book-outbound',
      logger: SILENT,
      connectionTimeout: DEADLINE_MS,
      enforceRequestTimeout: false,
      // With kafkajs's 10 s, a token near its end would be shown at every call, and a broker hangs up on that.
      reauthenticationThreshold: 500,
    });
    stopIdleSpin(this.wire);
    this.handshake = this.shakeHands();
    this.handshake.catch((error: unknown) => this.close(error));
  }

  get isOpen(): boolean {
    return this.failure === null;
  }

  /** For a quota, the broker reads nothing more from it until then. */
  get throttledUntil(): number {
    return this.wire.requestQueue.throttledUntil;
  }

  /** When the oldest unanswered call began. */
  get busySince(): number | null {
    const [oldest] = this.calls;
    return oldest?.startedAt ?? null;
  }

  /** The broker answers calls one at a time, in their order. The deadline includes connecting, and no throttling. */
  call<Name extends Api>(api: Name, fields: object, options: CallOptions = {}): Promise<Answers[Name]> {
    if (this.failure) return Promise.reject(this.failure);
    const { deadlineMs = DEADLINE_MS, body } = options;
    return new Promise((resolve, reject) => {
      const expire = () => {
        const left = this.throttledUntil + deadlineMs - Date.now();
        if (left > 0) timer = setTimeout(expire, left);
        else this.close(`no answer to ${api} within ${deadlineMs / 1_000} s`);
      };
      let timer = setTimeout(expire, deadlineMs);
      const end = () => (clearTimeout(timer), this.calls.delete(call));
      const call: Call = { startedAt: performance.now(), fail: (failure) => (end(), reject(failure)) };
      this.calls.add(call);
      this.handshake
        .then((versions) => this.exchange(api, fields, versions, body))
        .then(
          (answer) => (end(), resolve(answer)),
          (error: unknown) => call.fail(new KafkaFailure(this.address, error)),
        );
    });
  }

  close(cause: unknown): void {
    if (this.failure) return;
    this.failure = new KafkaFailure(this.address, cause);
    for (const call of this.calls) call.fail(this.failure);
    // The error makes kafkajs drop its own requests and timers.
    this.socket?.destroy(this.failure);
  }

  private async shakeHands(): Promise<Versions> {
    await this.wire.connect();
    const { apiVersions } = await this.exchange('ApiVersions', {}, { [API_KEYS.ApiVersions]: { maxVersion: 0 } });
    const versions = Object.fromEntries(apiVersions.map((version) => [version.apiKey, version]));
    this.wire.setVersions(versions);
    this.wire.setSupportAuthenticationProtocol(API_KEYS.SaslAuthenticate in versions);
    await this.wire.authenticate();
    return versions;
  }

  private exchange<Name extends Api>(api: Name, fields: object, versions: Versions, body?: Buffer) {
    const exchange = exchangeFor(api, fields, versions);
    const request = { ...exchange.request };
    const response = { ...exchange.response };
    if (body) request.encode = () => Promise.resolve(new Encoder(body.length).writeBuffer(body));
    if (ITEMISED.has(api)) response.parse = (decoded) => decoded;
    if (api === 'Fetch') {
      response.decode = (bytes) => ({
        version: request.apiVersion,
        bytes,
        clientSideThrottleTime: bytes.readInt32BE(),
      });
    }
    return this.wire.send({ request, response }) as Promise<Answers[Name]>;
  }
}

/** kafkajs re-arms a timer of no length for ever, even with nothing to send. */
function stopIdleSpin({ requestQueue: queue }: Wire): void {
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = () => queue.pending.length > 0 && schedule();
}
