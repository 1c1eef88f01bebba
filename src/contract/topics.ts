import { parse } from 'yaml';
import { listPackageFolder, readPackageFile } from '../package-files.js';
import type * as Avro from './types.js';

/** What each topic of topics.yaml carries. */
export interface TopicValues {
  commands: Avro.CommandRecord;
  stock: Avro.StockOperationRecord;
  callbacks: Avro.CallbackRecord;
  events: Avro.OutboundEvent;
  log: Avro.LogRow;
  outcomes: Avro.OutcomeRow;
  stockEvents: Avro.StockEvent;
  levels: Avro.StockLevel;
  deadLetters: Avro.DeadLetter;
  requests: Avro.RequestsEnvelope;
  matching: Avro.MatchingEnvelope;
  packing: Avro.PackingEnvelope;
  dispatch: Avro.DispatchEnvelope;
}

export type Topic = keyof TopicValues;
export type DeclaredTopic = Topic | 'changelog';
export type InputTopic = 'commands' | 'stock' | 'callbacks';
export type OutputTopic = 'events' | 'log' | 'outcomes' | 'stockEvents' | 'levels' | 'deadLetters';

/** A processor's name is also the name of its inbox. */
export const PROCESSORS = ['requests', 'matching', 'packing', 'dispatch'] as const;
export type ProcessorName = (typeof PROCESSORS)[number];
export type MessageFor<Name extends ProcessorName> = TopicValues[Name]['body'];

export const INPUT_OF = {
  requests: 'commands',
  matching: 'stock',
  packing: null,
  dispatch: 'callbacks',
} as const satisfies Record<ProcessorName, InputTopic | null>;

interface Declaration {
  name: string;
  schema: string;
  /** In place of the deployment's count. */
  partitions?: number;
  config: Record<string, string | number | boolean>;
}

export const DECLARED = parse(readPackageFile('topics.yaml')) as {
  partitions: number;
  config: Declaration['config'];
  topics: Record<DeclaredTopic, Declaration>;
};

export const DECLARED_TOPICS = Object.keys(DECLARED.topics) as DeclaredTopic[];
/** Those that have a schema, and the deployment's count of partitions. */
export const TOPICS = DECLARED_TOPICS.filter((topic) => topic !== 'changelog');

export function isInbox(topic: Topic): topic is ProcessorName {
  return (PROCESSORS as readonly Topic[]).includes(topic);
}

/** Whether the topic tells a sender what became of its input. */
export function isAnswer(topic: Topic): boolean {
  return topic === 'events' || topic === 'stockEvents' || topic === 'deadLetters';
}

/** Of this release, or of an earlier one. */
export function schemaOf(topic: Topic, release?: string): object {
  const folder = release ? `schemas/released/${release}` : 'schemas';
  return JSON.parse(readPackageFile(`${folder}/${DECLARED.topics[topic].schema}`)) as object;
}

/** Oldest first. A released client writes only with its own schemas, which it must find in the registry. */
export function releasesWriting(topic: Topic): string[] {
  return Object.values<Topic | null>(INPUT_OF).includes(topic) ? listPackageFolder('schemas/released') : [];
}

export type TopicNames = Record<DeclaredTopic, string>;

/** The names that Kafka knows the topics by. Only the inboxes depend on the epoch. */
export function topicNames(namespace: string | null, epoch = 1): TopicNames {
  const nameOf = (topic: DeclaredTopic) =>
    prefixed(namespace, DECLARED.topics[topic].name.replace('{epoch}', String(epoch)));
  return Object.fromEntries(DECLARED_TOPICS.map((topic) => [topic, nameOf(topic)])) as TopicNames;
}

export function groupName(namespace: string | null, processor: ProcessorName): string {
  return prefixed(namespace, `outbound.${processor}`);
}

function prefixed(namespace: string | null, name: string): string {
  return namespace ? `${namespace}.${name}` : name;
}
