// Loaded into each worker, as a cable that can be pulled. A line on standard input lists the ports that are cut off.
// Their sockets stay open and silent, and what was held back arrives when they are mended, as TCP would have it.
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';

const farPorts = new WeakMap();
let cut = [];
const held = [];

for (const name of ['connect', '_write', '_writev', 'push']) {
  const original = Socket.prototype[name];
  Socket.prototype[name] = function (...args) {
    if (name === 'connect') farPorts.set(this, Number(args.flat()[0].port ?? args[0]));
    if (!cut.includes(farPorts.get(this))) return original.apply(this, args);
    held.push(() => this.destroyed || this[name](...args));
    return this;
  };
}

createInterface(process.stdin).on('line', (line) => {
  cut = JSON.parse(line);
  for (const deliver of held.splice(0)) deliver();
});
