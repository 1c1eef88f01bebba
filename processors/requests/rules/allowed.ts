// Which commands a request would take now, by the same judgement that they would meet.
import { parseCommand, type Command, type CommandName } from '../../../src/input/command.js';
import { Warehouses } from '../../../src/warehouses.js';
import type { Request } from '../request.js';
import type { Policy } from './context.js';
import { attemptMeant, judge } from './judgement.js';
import { droppedBy } from './retries.js';

type Name = Exclude<CommandName, 'reserve'>;

/** Each stands for its kind, and names nothing that depends on the settings. */
const FIELDS: Record<Name, object> = {
  confirm: {},
  amend: { express: true },
  pause: {},
  resume: {},
  cancel: { dropWaiting: true },
  reoutbound: { address: { recipient: 'anyone', line1: 'anywhere' } },
  erase: {},
};
const SAMPLES = Object.entries(FIELDS).map(([name, fields]) => ({
  name: name as Name,
  sample: parseCommand({ command: name, requestId: 'any', commandId: 'any', attempt: 1, ...fields }),
}));
const NO_POLICY: Policy = {
  businessTypes: new Map(),
  defaultWarehouse: '',
  grades: [],
  warehouses: { known: new Warehouses([], '') },
};

export function waitingIn({ change, intents }: Request) {
  return [...(change ? [change] : []), ...intents].flatMap(({ command }) => (command.kind === 'Move' ? [] : command));
}

/** Those that would change something in its present attempt. */
export function allowedCommands(request: Request): Name[] {
  const { state, attempt, terms } = request;
  if (state === 'unknown') return [];
  return SAMPLES.filter(({ sample }) => wouldAct(request, { ...sample, source: terms.source, attempt } as Command)).map(
    ({ name }) => name,
  );
}

function wouldAct(request: Request, command: Command): boolean {
  const judgement = judge(request, command, '', NO_POLICY, request.since);
  const { verdict } = judgement;
  const takesItsTurn = verdict === 'apply' || (verdict === 'early' && !request.ending);
  const last = waitingIn(request).findLast(
    (it) => (it.kind === 'Pause' || it.kind === 'Resume') && attemptMeant(it, request) === request.attempt,
  );
  const willBePaused = last ? last.kind === 'Pause' : request.paused !== null;
  switch (command.kind) {
    case 'Confirm':
      return verdict === 'apply' && !request.confirmed;
    case 'Pause':
      return takesItsTurn && !willBePaused;
    case 'Resume':
      return takesItsTurn && willBePaused;
    case 'Amend':
      return takesItsTurn;
    case 'Cancel':
      return takesItsTurn || droppedBy(request, command, judgement).length > 0;
    case 'Erase':
      return verdict === 'apply' && request.erasedAt === null;
    default:
      return verdict === 'apply';
  }
}
