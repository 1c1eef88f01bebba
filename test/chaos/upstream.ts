import { setTimeout as sleep } from 'node:timers/promises';
import { Codec } from '../../src/contract/codec.js';
import { schemaOf } from '../../src/contract/topics.js';
import { parseCommand, toCommandRecord, type CommandInput } from '../../src/input/command.js';
import { parseStockOperation, toStockOperationRecord } from '../../src/input/stock-operation.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { probeOf, type Copy, type Story } from './workload.js';

const TICK_MS = 20;
const RETRY_MS = 200;
const RECORDS_PER_SEND = 1_000;

/** The services that send commands and stock. They send each record until Kafka acknowledges it. */
export class Upstream {
  /** What Kafka has acknowledged. */
  readonly commands: CommandInput[] = [];
  readonly copies: Copy[] = [];
  /** By request id. */
  readonly begun = new Map<string, { at: number; story: Story }>();
  private readonly unsent = { commands: [] as CommandInput[], copies: [] as Copy[] };
  /** Their copies are in stock. */
  readonly untold: Story[] = [];
  /** Stories a second. */
  pace = 0;
  private scheduled = 0;
  private probes = 0;
  private schemaVersions = 0;
  private stopped = false;
  private readonly running: Promise<unknown>;

  constructor(
    private readonly gateway: Gateway,
    private readonly registryUrl: string,
    private codec: Codec,
  ) {
    this.running = Promise.all([this.keepTelling(), this.keepSending()]);
  }

  get isDone(): boolean {
    const { commands, copies } = this.unsent;
    return this.pace + this.scheduled + commands.length + copies.length === 0;
  }

  /** Tells all untold stories at once, and returns their request ids. */
  burst(): string[] {
    return this.untold.splice(0).map((story) => (this.tell(story), story.reserve.requestId));
  }

  probe(): void {
    this.tell(probeOf(this.probes++));
  }

  /** Registers a new version of the command schema, and returns a function that starts to write with it. */
  async prepareNewSchema(): Promise<() => void> {
    const schema = schemaOf('commands') as { fields: object[] };
    // A null takes no bytes, so only the id changes in a record.
    schema.fields.push({ name: `unused${++this.schemaVersions}`, type: 'null', default: null });
    const response = await fetch(`${this.registryUrl}/subjects/${this.gateway.names.commands}-value/versions`, {
      method: 'POST',
      headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
      body: JSON.stringify({ schema: JSON.stringify(schema) }),
    });
    if (!response.ok) throw new Error(`The registry answered ${response.status} to a new schema.`);
    const { id } = (await response.json()) as { id: number };
    return () => (this.codec = new Codec({ commands: id }, this.codec.lookUpSchema));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
  }

  private tell(story: Story): void {
    this.begun.set(story.reserve.requestId, { at: performance.now(), story });
    this.unsent.copies.push(...story.arrivals);
    this.unsent.commands.push(story.reserve);
    let delay = 0;
    for (const { afterMs, command } of story.later) {
      const send = () => {
        this.scheduled--;
        this.unsent.commands.push(command);
      };
      this.scheduled++;
      setTimeout(send, (delay += afterMs)).unref();
    }
  }

  private async keepTelling(): Promise<void> {
    for (let owed = 0, before = performance.now(); !this.stopped;) {
      await sleep(TICK_MS);
      const now = performance.now();
      owed += ((now - before) * this.pace) / 1_000;
      before = now;
      for (const story of this.untold.splice(0, Math.floor(owed))) this.tell(story);
      owed %= 1;
    }
  }

  private async keepSending(): Promise<void> {
    while (!this.stopped) {
      const acknowledged =
        (await sendSome(this.unsent.copies, this.copies, this.sendCopies)) &&
        (await sendSome(this.unsent.commands, this.commands, this.sendCommands));
      await sleep(acknowledged ? TICK_MS : RETRY_MS);
    }
  }

  private readonly sendCopies = (copies: Copy[]) =>
    this.gateway.send('stock', copies.map(parseStockOperation).map(toStockOperationRecord));

  private readonly sendCommands = (commands: CommandInput[]) => {
    const records = commands.map(parseCommand).map(toCommandRecord);
    return this.gateway.sendBytes(
      'commands',
      records.map((record) => ({ key: record.requestId, value: this.codec.encode('commands', record) })),
    );
  };
}

async function sendSome<Item>(queue: Item[], acknowledged: Item[], send: (items: Item[]) => Promise<unknown>) {
  const items = queue.slice(0, RECORDS_PER_SEND);
  try {
    if (items.length > 0) await send(items);
  } catch {
    return false;
  }
  acknowledged.push(...queue.splice(0, items.length));
  return true;
}
