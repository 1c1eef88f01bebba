import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'chai';

/** Checks calls against an OpenAPI document, and notes which of its operations have answered with which status. */
export function contractOf(document) {
  // The document leaves responses open for fields to come. Here, a field that it does not describe is a fault.
  const closed = JSON.parse(JSON.stringify(document), (_key, value) => {
    const parts = value?.allOf?.map((part) => document.components.schemas[part.$ref?.split('/').at(-1)] ?? part);
    const whole = parts && {
      required: parts.flatMap(({ required = [] }) => required),
      properties: Object.assign({}, ...parts.map(({ properties }) => properties)),
    };
    return (whole ?? value)?.properties ? { additionalProperties: false, ...(whole ?? value) } : value;
  });
  const ajv = new Ajv2020({ strict: false });
  addFormats(ajv);
  ajv.addSchema(document, 'open').addSchema(closed, 'closed');
  const answered = new Set();

  function validate(value, reference, ...path) {
    const pointer = path.map((step) => encodeURIComponent(step.replaceAll('/', '~1'))).join('/');
    const isValid = ajv.getSchema(`${reference}/${pointer}`);
    expect(isValid, `a schema at ${path.join(' ')}`).to.be.a('function');
    expect(isValid(value), JSON.stringify(isValid.errors)).to.equal(true);
  }

  function check({ method, path, sent, status, type, body }) {
    const route = Object.keys(document.paths).find((candidate) =>
      new RegExp(`^${candidate.replace(/{\w+}/g, '[^/?]+')}(\\?|$)`).test(path),
    );
    const response = document.paths[route]?.[method]?.responses[status];
    expect(response, `a description of ${status} to ${method} ${path}`).to.be.an('object');
    answered.add(`${method} ${route} ${status}`);
    if (response.$ref) validate(body, `closed${response.$ref}`, 'content', type, 'schema');
    else validate(body, 'closed#', 'paths', route, method, 'responses', String(status), 'content', type, 'schema');
    if (sent && status < 300) {
      validate(sent, 'open#', 'paths', route, method, 'requestBody', 'content', 'application/json', 'schema');
    }
  }
  const checkSchema = (name, value) => validate(value, 'closed#', 'components', 'schemas', name);
  return { check, checkSchema, answered };
}
