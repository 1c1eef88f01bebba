import http from 'node:http';
import https from 'node:https';
import { traceparentOf } from '../tracing.js';

export interface HttpCall {
  method: 'GET' | 'POST';
  /** Sent as it is: a URL would fold an id such as `..` into the path before it. */
  path: string;
  headers: Record<string, string>;
  body: string | null;
  /** For the whole call, up to the last byte of the answer. */
  timeoutMs: number;
  maxBytes: number;
}

export interface HttpAnswer {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

/** One call that follows no redirect. It rejects with a message that names neither the server nor anything sent. */
export function httpCall(server: URL, call: HttpCall): Promise<HttpAnswer> {
  const { method, path, body, timeoutMs, maxBytes } = call;
  const traceparent = traceparentOf();
  const headers = { ...call.headers, ...(traceparent && { traceparent }) };
  return new Promise((resolve, reject) => {
    const request = (server.protocol === 'https:' ? https : http).request(server, { method, path, headers });
    const timer = setTimeout(() => fail(`no answer within ${timeoutMs} ms`), timeoutMs);
    const fail = (message: string) => {
      clearTimeout(timer);
      reject(new Error(message));
      request.destroy();
    };
    const broke = (error: NodeJS.ErrnoException) => fail(`connection failed (${error.code ?? error.name})`);

    request.on('error', broke);
    request.on('response', (response) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      response.on('error', broke);
      response.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > maxBytes) fail(`answer larger than ${maxBytes} bytes`);
        else chunks.push(chunk);
      });
      response.on('end', () => {
        clearTimeout(timer);
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) });
      });
    });
    request.end(body ?? undefined);
  });
}
