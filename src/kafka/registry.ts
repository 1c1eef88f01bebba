import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry';
import { LRUCache } from 'lru-cache';
import type { RegistrySettings } from '../config/config.js';
import { Codec } from '../contract/codec.js';
import { schemaOf, type Topic, type TopicNames } from '../contract/topics.js';
import { ActionNeeded, messageOf } from '../errors.js';

const TIMEOUT_MS = 5_000;
const CONFLICT_RETRIES = 2;
/** A flood of records with one unknown id asks once, and an id that is registered later is still found. */
const UNKNOWN_ID_MS = 1_000;

type Middlewares = NonNullable<ConstructorParameters<typeof SchemaRegistry>[0]['middlewares']>;
const withTimeout: Middlewares[number] = () => ({
  prepareRequest: async (next) => (await next()).enhance({ timeout: TIMEOUT_MS }),
});

const statusOf = (error: unknown) => (error as { status?: number }).status;

/** A Confluent-compatible registry. Subjects are named after their topics. */
export class Registry {
  private readonly client: SchemaRegistry;
  private readonly unknownIds = new LRUCache<number, true>({ max: 1_000, ttl: UNKNOWN_ID_MS });

  constructor(private readonly settings: RegistrySettings) {
    const { url, credentials } = settings;
    const options = { host: url, auth: credentials ?? undefined, retry: { retries: 0 }, middlewares: [withTimeout] };
    this.client = new SchemaRegistry(options);
  }

  /** Null when this release's schema is not registered for the topic. */
  async idOf(topic: Topic, names: TopicNames): Promise<number | null> {
    try {
      return await this.client.getRegistryIdBySchema(subjectOf(topic, names), registrable(topic));
    } catch (error) {
      if (statusOf(error) === 404 || (error as Error).name === 'ConfluentSchemaRegistryError') return null;
      throw this.unreachable(error);
    }
  }

  async register(topic: Topic, names: TopicNames): Promise<void> {
    const subject = subjectOf(topic, names);
    // The client's register() refuses a subject whose operators chose another compatibility level.
    const post = () =>
      this.call(`/subjects/${encodeURIComponent(subject)}/versions`, { schema: registrable(topic).schema });
    let response = await post();
    // Apicurio also answers 409 to the loser of two registrations that race.
    for (let tries = 0; response.status === 409 && tries < CONFLICT_RETRIES; tries++) response = await post();
    if (response.status === 409) {
      throw new ActionNeeded(`The registry holds a schema for ${subject} that this release's is not compatible with.`);
    }
    if (!response.ok) throw this.unreachable(`it answered ${response.status}`);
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
  private readonly lookUp = async (id: number): Promise<object | null> => {
    if (id < 0 || this.unknownIds.has(id)) return null;
    const response = await this.call(`/schemas/ids/${id}`);
    const body = (await response.json().catch(() => null)) as {
      schema?: string;
      schemaType?: string;
      error_code?: number;
    } | null;
    // A proxy's 404, or one for a wrong path, does not carry the registry's own code.
    if (response.status === 404 && String(body?.error_code).startsWith('404') && body?.error_code !== 404) {
      this.unknownIds.set(id, true);
      return null;
    }
    if (!response.ok || body?.schema === undefined) throw this.unreachable(`it answered ${response.status}`);
    return (body.schemaType ?? 'AVRO') === 'AVRO' ? parseSchema(body.schema) : null;
  };

  private async call(path: string, body?: object): Promise<Response> {
    const { url, credentials } = this.settings;
    const headers: Record<string, string> = { 'content-type': 'application/vnd.schemaregistry.v1+json' };
    if (credentials)
      headers.authorization = `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString('base64')}`;
    const request = body ? { method: 'POST', body: JSON.stringify(body) } : {};
    try {
      return await fetch(url + path, { ...request, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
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

function registrable(topic: Topic) {
  return { type: SchemaType.AVRO, schema: JSON.stringify(schemaOf(topic)) } as const;
}

function parseSchema(text: string): object | null {
  try {
    const schema: unknown = JSON.parse(text);
    return typeof schema === 'object' ? schema : { type: schema };
  } catch {
    return null;
  }
}
