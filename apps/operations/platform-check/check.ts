// Tries a platform against the contract of docs/platform.md.
import { ORDER_RULES } from './rules.js';
import { FEED_START, STOCK_RULES } from './stock-rules.js';
import { Broken, NotTried, Trial, type TrialOptions } from './trial.js';
import type { Platform } from '../../../src/platform/platform.js';

const RULES = { 'feed-start': FEED_START, ...ORDER_RULES, ...STOCK_RULES };

export interface Verdict {
  rule: keyof typeof RULES;
  result: 'kept' | 'broken' | 'not-tried';
  /** What the rule demands if it is kept, and otherwise what happened. */
  detail: string;
}

/** One verdict for each rule. It cancels what it leaves open, and tells of any order that may still ship. */
export async function* checkPlatform(platform: Platform, options: TrialOptions): AsyncGenerator<Verdict> {
  const trial = new Trial(platform, options);
  try {
    for (const rule of Object.keys(RULES) as Verdict['rule'][]) {
      try {
        await RULES[rule].test(trial);
        yield { rule, result: 'kept', detail: RULES[rule].demand };
      } catch (error) {
        if (!(error instanceof Broken || error instanceof NotTried)) throw error;
        yield { rule, result: error instanceof Broken ? 'broken' : 'not-tried', detail: error.message };
      }
    }
  } finally {
    await trial.clearUp();
  }
}
