import { valueIn } from '../../src/config/environment.js';
import { ActionNeeded } from '../../src/errors.js';

/** Starts OpenTelemetry if its own settings name an endpoint, and loads none of it otherwise. Returns what stops it. */
export async function startTracing(environment = process.env): Promise<() => Promise<void>> {
  const setting = (name: string) =>
    environment[`OTEL_EXPORTER_OTLP_TRACES_${name}`] || environment[`OTEL_EXPORTER_OTLP_${name}`];
  const isOff = environment.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || environment.OTEL_TRACES_EXPORTER === 'none';
  if (isOff || !(setting('ENDPOINT') || environment.OTEL_TRACES_EXPORTER === 'otlp')) return async () => {};
  const protocol = setting('PROTOCOL') || 'http/protobuf';
  if (protocol !== 'http/protobuf' && protocol !== 'http/json')
    throw new ActionNeeded('OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json.');
  // The exporter reads its own settings, and this one holds a collector's secret.
  const headers = valueIn(environment, 'OTEL_EXPORTER_OTLP_HEADERS');
  if (headers) process.env.OTEL_EXPORTER_OTLP_HEADERS = headers;
  const [{ BatchSpanProcessor, NodeTracerProvider }, resources, { OTLPTraceExporter }] = await Promise.all([
    import('@opentelemetry/sdk-trace-node'),
    import('@opentelemetry/resources'),
    protocol === 'http/json'
      ? import('@opentelemetry/exporter-trace-otlp-http')
      : import('@opentelemetry/exporter-trace-otlp-proto'),
  ]);
  const provider = new NodeTracerProvider({
    resource: resources
      .resourceFromAttributes({ 'service.name': 'book-outbound', 'process.pid': process.pid })
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  // A collector that is away must not fail the stop.
  return () => provider.shutdown().catch(() => {});
}
