// All that we take from inside kafkajs: its connection, with SASL, and its encoders and decoders of Kafka's protocol.
// package.json pins its exact version. Nothing here changes kafkajs, which the host of our client may use too.
import { createRequire } from 'node:module';
import type { GroupMember, PartitionMetadata } from 'kafkajs';

export interface Endpoint {
  host: string;
  port: number;
}

interface Outcomes {
  topicErrors: { topic: string; errorCode: number; errorMessage: string | null }[];
}

type ByPartition<Fields> = { partitions: ({ partition: number } & Fields)[] }[];

/** The requests that we make, by kafkajs's names, and the parts of their answers that we use. */
export interface Answers {
  ApiVersions: { apiVersions: { apiKey: number; maxVersion: number }[] };
  Metadata: {
    brokers: (Endpoint & { nodeId: number })[];
    controllerId: number;
    topicMetadata: { topic: string; topicErrorCode: number; partitionMetadata: PartitionMetadata[] }[];
  };
  Produce: {
    topics: { topicName: string; partitions: { partition: number; errorCode: number; baseOffset: string }[] }[];
  };
  /** See fetch-response.ts. */
  Fetch: { version: number; bytes: Buffer };
  ListOffsets: { responses: ByPartition<{ offset: string }> };
  GroupCoordinator: { coordinator: Endpoint };
  JoinGroup: { generationId: number; leaderId: string; memberId: string; members: GroupMember[] };
  SyncGroup: { memberAssignment: Buffer };
  Heartbeat: unknown;
  LeaveGroup: unknown;
  OffsetCommit: unknown;
  OffsetFetch: { responses: ByPartition<{ offset: string; metadata: string | null }> };
  DescribeGroups: { groups: { members: { clientHost: string }[] }[] };
  DeleteGroups: unknown;
  CreateTopics: Outcomes;
  CreatePartitions: Outcomes;
  DeleteTopics: unknown;
  DescribeConfigs: {
    resources: { configEntries: { configName: string; configValue: string; configSource: number }[] }[];
  };
  AlterConfigs: unknown;
}

export type Api = keyof Answers;

export interface Exchange {
  request: { apiVersion: number; encode(): Promise<unknown> };
  response: { decode(bytes: Buffer): unknown; parse(decoded: unknown): unknown };
}

export type Versions = Record<number, { maxVersion: number }>;

export interface Wire {
  requestQueue: { pending: unknown[]; throttledUntil: number; scheduleCheckPendingRequests: () => void };
  connect(): Promise<unknown>;
  setVersions(versions: Versions): void;
  setSupportAuthenticationProtocol(isSupported: boolean): void;
  authenticate(): Promise<void>;
  send(exchange: Exchange): Promise<unknown>;
}

export interface Decoder {
  readInt8(): number;
  readInt16(): number;
  readInt32(): number;
  readInt64(): bigint;
  readVarInt(): number;
  readVarLong(): { toNumber(): number };
  readString(): string | null;
  readBytes(length?: number): Buffer | null;
  readVarIntBytes(): Buffer | null;
  readArray<Item>(read: () => Item): Item[];
  readAll(): Buffer;
  canReadBytes(length: number): boolean;
  forward(length: number): void;
}

const require = createRequire(import.meta.url);

export const Wire = require('kafkajs/src/network/connection') as new (options: object) => Wire;
export const Decoder = require('kafkajs/src/protocol/decoder') as new (bytes: Buffer) => Decoder;
export const Encoder = require('kafkajs/src/protocol/encoder') as new (size: number) => {
  writeBuffer(bytes: Buffer): unknown;
};
export const API_KEYS = require('kafkajs/src/protocol/requests/apiKeys') as Record<Api | 'SaslAuthenticate', number>;
export const { createErrorFromCode } = require('kafkajs/src/protocol/error') as {
  createErrorFromCode: (code: number) => Error;
};

const { requests, lookup } = require('kafkajs/src/protocol/requests') as {
  requests: Record<Api, unknown>;
  lookup: (versions: Versions) => (apiKey: number, definition: unknown) => (fields: object) => Exchange;
};

/** In the newest version that both kafkajs and the broker have. */
export function exchangeFor(api: Api, fields: object, versions: Versions): Exchange {
  return lookup(versions)(API_KEYS[api], requests[api])(fields);
}
