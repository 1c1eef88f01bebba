import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry';
import avro from 'avsc';
import { LRUCache } from 'lru-cache';
import type { RegistrySettings } from '../config/config.js';
import { Codec, type SchemaLookup } from '../contract/codec.js';
import { schemaOf, type Topic, type TopicNames } from '../contract/topics.js';
import { ActionNeeded, messageOf } from '../errors.js';

const TIMEOUT_MS = 5_000;
const CONFLICT_RETRIES = 2;
/** A flood of records with one unknown id asks once, and an id that is registered later is still found. */
const UNKNOWN_ID_MS = 1_000;
const MOST_REFERENCES = 100;
const LONGEST_EXPLANATION = 500;
/** What registries answer when asked for a schema that is not there, not ours to see, or named in a way they lack. */
const REFUSALS = [400, 403, 404, 405, 422];

interface Answer {
  status: number;
  body: {
    schema?: string;
    schemaType?: string;
    references?: { subject: string; version: number }[] | null;
    error_code?: number;
    message?: string;
  } | null;
}

type Middlewares = NonNullable<ConstructorParameters<typeof SchemaRegistry>[0]['middlewares']>;
const withTimeout: Middlewares[number] = () => ({
  prepareRequest: async (next) => (await next()).enhance({ timeout: TIMEOUT_MS }),
});

const statusOf = (error: unknown) => (error as { status?: number }).status;

/** A Confluent-compatible registry. Subjects are named after their topics. */
export class Registry {
  private readonly client: SchemaRegistry;
  private readonly unknownIds = new LRUCache<number | string, true>({ max: 1_000, ttl: UNKNOWN_ID_MS });
  /** Of a schema of our own. */
  private knownId: number | null = null;

  constructor(private readonly settings: RegistrySettings) {
    const { url, credentials } = settings;
    const options = { host: url, auth: credentials ?? undefined, retry: { retries: 0 }, middlewares: [withTimeout] };
    this.client = new SchemaRegistry(options);
  }

  /** Null when this release's schema is not registered for the topic. */
  async idOf(topic: Topic, names: TopicNames, release?: string): Promise<number | null> {
    try {
      return (this.knownId = await this.client.getRegistryIdBySchema(
        subjectOf(topic, names),
        registrable(topic, release),
      ));
    } catch (error) {
      if (statusOf(error) === 404 || (error as Error).name === 'ConfluentSchemaRegistryError') return null;
      throw this.unreachable(error);
    }
  }

  async register(topic: Topic, names: TopicNames, release?: string): Promise<void> {
    const subject = subjectOf(topic, names);
    // The client's register() refuses a subject whose operators chose another compatibility level.
    const post = () =>
      this.call(`/subjects/${encodeURIComponent(subject)}/versions`, { schema: registrable(topic, release).schema });
    let response = await post();
    // Apicurio answers 409 to the loser of two registrations that race, or 500 when its database runs into a lock.
    for (let tries = 0; [409, 500].includes(response.status) && tries < CONFLICT_RETRIES; tries++)
      response = await post();
    if (response.status === 409) {
      throw new ActionNeeded(
        `The registry holds a schema for ${subject} that this release's is not compatible with: ${describe(response)}`,
      );
    }
    if (response.status >= 300) throw this.unreachable(`asked to register ${subject}, ${describe(response)}`);
  }

  /** A codec that writes these topics, and reads any. */
  async codecFor(topics: readonly Topic[], names: TopicNames): Promise<Codec> {
    const entries = topics.map(async (topic) => {
      const id = await this.idOf(topic, names);
      if (id === null)
        throw new ActionNeeded(`The schema of ${names[topic]} is not registered. Run \`outbound setup\`.`);
      return [topic, id] as const;
    });
    return new Codec(Object.fromEntries(await Promise.all(entries)), this.lookUp);
  }

  // The client reports a refused connection as status 400, and could not tell an outage from a bad id.
  private readonly lookUp: SchemaLookup = async (id) => {
    if ((typeof id === 'number' && id < 0) || this.unknownIds.has(id)) return null;
    const found = await this.find(typeof id === 'number' ? `/schemas/ids/${id}` : `/schemas/guids/${id}`);
    if (!found) this.unknownIds.set(id, true);
    const schema = found && (found.schemaType ?? 'AVRO') === 'AVRO' ? parseSchema(found.schema) : null;
    return schema && found?.references?.length ? inlined(schema, await this.referredToBy(found)) : schema;
  };

  /** Each once, and after those that it refers to itself. One that is missing is left out. */
  private async referredToBy(schema: Answer['body'], seen = new Set<string>()): Promise<unknown[]> {
    const schemas: unknown[] = [];
    for (const { subject, version } of schema?.references ?? []) {
      const path = `/subjects/${encodeURIComponent(subject)}/versions/${encodeURIComponent(version)}?deleted=true`;
      if (seen.has(path) || seen.size === MOST_REFERENCES) continue;
      seen.add(path);
      const found = await this.find(path);
      if (found) schemas.push(...(await this.referredToBy(found, seen)), parseSchema(found.schema));
    }
    return schemas;
  }

  /** Null when the registry works and has no such schema for us. */
  private async find(path: string) {
    const answer = await this.call(path);
    const { status, body } = answer;
    if (status === 200 && body?.schema !== undefined) return { ...body, schema: body.schema };
    // A proxy's 404, or one for a wrong path, does not carry the registry's own code.
    if (status === 404 && /^404\d/.test(String(body?.error_code))) return null;
    // Redpanda with ACLs says 403 for an id that does not exist. A refusal of everything is an outage, though.
    if (REFUSALS.includes(status) && this.knownId !== null) {
      if ((await this.call(`/schemas/ids/${this.knownId}`)).body?.schema !== undefined) return null;
    }
    throw this.unreachable(`asked for ${path}, ${describe(answer)}`);
  }

  private async call(path: string, body?: object): Promise<Answer> {
    const { url, credentials } = this.settings;
    const headers: Record<string, string> = { 'content-type': 'application/vnd.schemaregistry.v1+json' };
    if (credentials)
      headers.authorization = `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString('base64')}`;
    const request = body ? { method: 'POST', body: JSON.stringify(body) } : {};
    try {
      const response = await fetch(url + path, { ...request, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
      return { status: response.status, body: parseJson(await response.text()) as Answer['body'] };
    } catch (error) {
      throw this.unreachable((error as Error).cause ?? error);
    }
  }

  private unreachable(cause: unknown): Error {
    return new Error(`Cannot use the schema registry at ${this.settings.url}: ${messageOf(cause)}`);
  }
}

function subjectOf(topic: Topic, names: TopicNames): string {
  return `${names[topic]}-value`;
}

function registrable(topic: Topic, release?: string) {
  return { type: SchemaType.AVRO, schema: JSON.stringify(schemaOf(topic, release)) } as const;
}

function describe({ status, body }: Answer): string {
  const words = typeof body?.message === 'string' ? body.message.slice(0, LONGEST_EXPLANATION) : null;
  return `it answered ${status}${words ? ` ${JSON.stringify(words)}` : ''}`;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function parseSchema(text: string): object | null {
  const schema = parseJson(text);
  return typeof schema === 'object' ? schema : { type: schema };
}

/** One schema that defines the types it names. One that cannot be completed stays as it is, and its reader says why. */
function inlined(schema: object, referred: unknown[]): object {
  const options = { registry: {} };
  try {
    for (const other of referred) avro.Type.forSchema(other as avro.Schema, options);
    return avro.Type.forSchema(schema as avro.Schema, options).schema() as object;
  } catch {
    return schema;
  }
}
