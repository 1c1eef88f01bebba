import { partitionOf } from '../../src/contract/partitioner.js';
import type { InputTopic } from '../../src/contract/topics.js';
import type { CallbackRecord } from '../../src/contract/types.js';
import type { Broker } from './ports/log.js';
import type { World } from './world.js';

export interface SentLine {
  isbn: string;
  quantity: number;
  sns?: string[];
  grades?: string[];
  /** Only in the oracle, for the rest of a line. */
  mayBeNamed?: boolean;
}

export interface SentReserve {
  command: 'reserve';
  requestId: string;
  commandId: string | null;
  source: string;
  businessType: string;
  address: { recipient: string; line1: string };
  lines: SentLine[];
  fill: 'all' | 'partial' | 'backorder';
  autoConfirm: boolean;
  warehouse?: string;
  warehouses?: string[];
  split?: boolean;
  shipAvailable?: boolean;
  holdUntil?: number;
  express?: boolean;
  supplier: string | null;
  metadata: Record<string, string>;
}

export interface SentOrder {
  command: 'confirm' | 'cancel' | 'reoutbound' | 'amend' | 'pause' | 'resume' | 'erase';
  requestId: string;
  commandId: string | null;
  source: string;
  attempt: number | null;
  address?: SentReserve['address'];
  shipping?: { carrier: string };
  lines?: SentLine[];
  warehouses?: string[];
  holdUntil?: number;
  express?: boolean;
  ifVersion?: number;
  everyAttempt?: boolean;
  dropWaiting?: boolean;
}

export interface SentOperation {
  operation:
    'receive' | 'restock' | 'restore' | 'mark-defective' | 'write-off' | 'move' | 'regrade' | 'block' | 'unblock';
  operationId: string | null;
  sn: string;
  isbn: string;
  condition?: string;
  grade?: string;
  warehouse?: string;
  supplier?: string;
  receivedAt?: number;
  requestId?: string;
}

/** Writes to the public inputs as careless producers do, and remembers everything it sent for the oracle. */
export class Upstream {
  readonly commands: (SentReserve | SentOrder)[] = [];
  readonly operations: SentOperation[] = [];
  readonly callbacks: CallbackRecord[] = [];
  readonly badRecords: { topic: InputTopic; partition: number; offset: number }[] = [];
  /** The first reserve of each request. Any other differs from it in its metadata only. */
  readonly reserves = new Map<string, SentReserve>();
  /** All the commands of each request. */
  readonly commandsOf = new Map<string, (SentReserve | SentOrder)[]>();
  /** What does not change about a copy. */
  readonly receipts = new Map<string, SentOperation>();
  /** Pairs of requests that want the same last copies, which nobody else wants. */
  readonly duels: [string, string][] = [];
  /** For each made-up id, that of the first try of the same call. */
  readonly firstTries = new Map<string, string>();
  /** Repeats that are planned and not sent yet. */
  unsent = 0;

  constructor(
    private readonly world: World,
    private readonly broker: Broker,
  ) {}

  command(command: SentReserve | SentOrder): void {
    this.commands.push(command);
    this.commandsOf.set(command.requestId, [...(this.commandsOf.get(command.requestId) ?? []), command]);
    if (command.command === 'reserve' && !this.reserves.has(command.requestId)) {
      this.reserves.set(command.requestId, command);
    }
    this.send('commands', command.requestId, command, 0.25);
  }

  /** As the client sends a call without an id: each try gets one that is made up. */
  call(command: SentOrder, retriesAfterMs: number[]): void {
    const first = `made-up:${command.commandId}`;
    const send = (commandId: string) => {
      this.firstTries.set(commandId, first);
      this.command({ ...command, commandId });
    };
    send(first);
    for (const [index, afterMs] of retriesAfterMs.entries()) {
      this.unsent++;
      this.world.scheduler.after(afterMs, () => {
        this.unsent--;
        send(`${first}.${index}`);
      });
    }
  }

  operate(operation: SentOperation, repeatChance = 0.2): void {
    this.operations.push(operation);
    if (operation.operation === 'receive' && !this.receipts.has(operation.sn)) {
      this.receipts.set(operation.sn, operation);
    }
    this.send('stock', operation.isbn, operation, repeatChance);
  }

  readonly callBack = (callback: CallbackRecord): void => {
    this.callbacks.push(callback);
    this.send('callbacks', callback.packageId, callback, 0.1);
  };

  hint(): void {
    this.append('callbacks', '', '{"type":"stock"}');
  }

  sendBad(topic: InputTopic, key: string, text: string): void {
    this.badRecords.push({ topic, ...this.append(topic, key, text) });
  }

  private send(topic: InputTopic, key: string, value: object, repeatChance: number): void {
    const { world } = this;
    const text = JSON.stringify(value);
    this.append(topic, key, text);
    if (!world.dice.chance(repeatChance)) return;
    this.unsent++;
    world.scheduler.after(world.dice.pick([0, 100, 2_000, 8_000]), () => {
      this.unsent--;
      world.count('record sent again');
      this.append(topic, key, text);
    });
  }

  private append(topic: InputTopic, key: string, text: string) {
    const { world } = this;
    const proper = partitionOf(key, world.partitions);
    const partition = world.dice.chance(0.15) ? world.dice.between(0, world.partitions - 1) : proper;
    if (partition !== proper) world.count('record on the wrong partition');
    world.say(() => `upstream > ${topic}/${partition} ${text}`);
    return { partition, offset: this.broker.append({ topic, partition, key, value: Buffer.from(text) }) };
  }
}

/** As the stock spells them. */
export function warehousesOf({ warehouse, warehouses }: Pick<SentReserve, 'warehouse' | 'warehouses'>): string[] {
  return (warehouses ?? (warehouse ? [warehouse] : [])).map((name) => name.toLowerCase());
}
