// OpenTelemetry's API, which does nothing until a worker or the host of our client has started an SDK.
// Spans have only ids and fixed codes, since free text may hold an address.
import { context, propagation, ROOT_CONTEXT, trace, type Span, type SpanOptions } from '@opentelemetry/api';

const tracer = trace.getTracer('book-outbound');

export function startSpan(name: string, traceparent: unknown, options: SpanOptions): Span {
  return tracer.startSpan(name, options, propagation.extract(ROOT_CONTEXT, { traceparent }));
}

export function withSpan<Result>(span: Span, work: () => Result): Result {
  return context.with(trace.setSpan(ROOT_CONTEXT, span), work);
}

/** Of a span, or else of the active one. */
export function traceparentOf(span?: Span): string | undefined {
  const carrier: { traceparent?: string } = {};
  propagation.inject(span ? trace.setSpan(ROOT_CONTEXT, span) : context.active(), carrier);
  return carrier.traceparent;
}

/** For a log line. */
export const traceIdIn = (traceparent?: string | null) => traceparent?.split('-')[1];
