import specs from '@asyncapi/specs';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/config.js';
import { DECLARED, INPUT_OF, isInbox, schemaOf, TOPICS } from '../../src/contract/topics.js';
import { readPackageFile } from '../../src/package-files.js';

const PUBLIC_TOPICS = TOPICS.filter((topic) => !isInbox(topic));
const readDocument = (reviver?) => parse(readPackageFile('docs/asyncapi.yaml'), reviver);

describe('the AsyncAPI document', () => {
  const { channels, operations, servers } = readDocument();

  it('is valid AsyncAPI, with the Avro schemas that it refers to', () => {
    const specification = structuredClone(specs.schemas['3.0.0']);
    // Ajv has this one built in, and refuses a second.
    delete specification.definitions['http://json-schema.org/draft-07/schema'];
    const validate = new Ajv({ strict: false, validateFormats: false }).compile(specification);
    const whole = readDocument((_key, value) =>
      value?.$ref?.endsWith('.avsc') ? JSON.parse(readPackageFile(`docs/${value.$ref}`)) : value,
    );
    expect(validate(whole), JSON.stringify(validate.errors?.slice(0, 3))).to.equal(true);

    whole.channels.log.bindings.kafka.partitions = 'many';
    expect(validate(whole)).to.equal(false);
  });

  it('has the public topics and no others', () => {
    expect(channels).to.have.all.keys(PUBLIC_TOPICS);
    expect(Object.keys(operations)).to.have.length(PUBLIC_TOPICS.length);
  });

  it('points at the local stack', () => {
    const { kafka, registry } = loadConfig({});
    expect([servers.local.host]).to.eql(kafka.brokers);
    expect(servers.local.bindings.kafka.schemaRegistryUrl).to.equal(registry.url);
  });

  for (const topic of PUBLIC_TOPICS) {
    const { name, schema, config } = DECLARED.topics[topic];

    it(`agrees with topics.yaml and schemas/ on ${name}`, () => {
      const { address, bindings, messages } = channels[topic];
      const asText = (settings) => Object.entries(settings).map(([key, value]) => `${key}=${value}`);
      expect(address).to.equal(name);
      expect(bindings.kafka.partitions).to.equal(DECLARED.partitions);
      expect(asText(bindings.kafka.topicConfiguration)).to.have.members(asText(config));

      const record = schemaOf(topic);
      expect(messages).to.have.all.keys(record.name);
      expect(messages[record.name].payload.schema).to.eql({ $ref: `../schemas/${schema}` });
      const keyFields = messages[record.name].bindings.kafka.key.title.split('/');
      expect(record.fields.map((field) => field.name)).to.include.members(keyFields);

      const operation = Object.values(operations).find(({ channel }) => channel.$ref === `#/channels/${topic}`);
      expect(operation.action).to.equal(Object.values(INPUT_OF).includes(topic) ? 'receive' : 'send');
    });
  }
});
