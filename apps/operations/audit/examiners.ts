import type { Counted } from './context.js';
import { examineHolds } from './holds.js';
import { examineOpenPackages, examinePackages } from './packages.js';
import { examineBooks, examinePages } from './books.js';
import { examineRequests } from './requests.js';
import type { Examine } from './sweep.js';

/** The checks that need nothing but the database. */
export const EXAMINERS: { collection: string; subject: string; counted: Counted; examine: Examine }[] = [
  { collection: 'requests', subject: 'requests', counted: 'requests', examine: examineRequests },
  { collection: 'holds', subject: 'holds', counted: 'holds', examine: examineHolds },
  { collection: 'packages', subject: 'packages', counted: 'packages', examine: examinePackages },
  { collection: 'openPackages', subject: 'open packages', counted: 'packages', examine: examineOpenPackages },
  { collection: 'books', subject: 'books', counted: 'books', examine: examineBooks },
  { collection: 'pages', subject: 'pages', counted: 'pages', examine: examinePages },
];
