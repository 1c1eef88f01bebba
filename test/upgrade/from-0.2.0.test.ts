import { RELEASES } from './release.js';
import { describeUpgrade } from './upgrade.js';

describeUpgrade(RELEASES['0.2.0']);
