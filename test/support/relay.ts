import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** How Kafka's protocol writes a broker's address. */
function advertised(host: string, port: number) {
  const bytes = Buffer.alloc(host.length + 4);
  bytes.writeInt32BE(port, bytes.write(host));
  return bytes;
}

/** Stands between one process and the server that a setting names, so that the server can be away for it alone. */
export async function relayTo(setting: string) {
  const [address, host, port] = /(127\.0\.0\.1|localhost):(\d+)/.exec(setting);
  const sockets = new Set();
  let isAway = false;
  const server = createServer((near) => {
    if (isAway) return near.destroy();
    const far = connect(Number(port), host);
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => (sockets.delete(socket), near.destroy(), far.destroy()));
    }
    near.pipe(far);
    // A broker tells its clients its own address, by which they would go round the relay.
    far.on('data', (bytes) => {
      for (let at; (at = bytes.indexOf(advertised(host, Number(port)))) >= 0;)
        advertised(host, server.address().port).copy(bytes, at);
      near.write(bytes);
    });
  });
  await once(server.listen(0, host), 'listening');
  function cut() {
    isAway = true;
    for (const socket of sockets) socket.destroy();
  }
  return {
    setting: setting.replace(address, `${host}:${server.address().port}`),
    cut,
    /** Its connections stay open, and nothing gets through them. */
    freeze: () => sockets.forEach((socket) => socket.pause()),
    mend: () => (isAway = false),
    close: () => (cut(), server.close()),
  };
}
