// Removes the scratch stack of a process that ended without doing so itself.
import { ScratchStack } from './stack.js';

await new ScratchStack(process.argv[2]!).remove();
