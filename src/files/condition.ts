import type { Condition } from '../contract/types.js';
import { excerpt, invalid } from '../input/bad-input.js';
import { flag } from './bad-file.js';
import type { Reading } from './copy.js';
import { type Field, fold } from './names.js';

const byWord = (words: Record<string, string>) =>
  new Map(Object.entries(words).flatMap(([meaning, list]) => list.split(' ').map((word) => [word, meaning])));

/** `available` is a status that says no more than that the copy is here. */
const STATES = byWord({
  good: 'good new ok 良品 正品 完好 全新 合格',
  defective: 'defective defect damaged 残次 残次品 残品 次品 不良品 破损 不合格',
  available:
    'available active instock onhand onshelf iteminplace shelved forsale listed received 在库 在售 出售中 在架 在馆 可售 可用 正常',
});

/** A word that lies between two grades has the lower. */
const GRADES = byWord({
  new: 'new brandnew 全新 十成新 十品',
  'like-new': 'likenew asnew fine mint 几乎全新 准新 九九新 99新 九五新 九五成新 九五品 95新 95成新 95品',
  'very-good': 'verygood nearfine vg 九成新 九新 九品 9成新 9新 9品',
  good: 'good 八五新 八五成新 八五品 85新 85成新 85品 八成新 八新 八品 8成新 8新 8品',
  acceptable: 'acceptable fair poor readingcopy 七五新 七五品 七成新 七品 7成新 六五品 六成新 六品 6成新 五成新 五品',
});
const DEFAULT_GRADES = [...new Set(GRADES.values())];

export const stateOf = (word: string) => STATES.get(word) ?? STATES.get(fold(word));

/** A deployment's own names come first. Signs count in them, since A+ is not A. */
export function gradeOf(word: string, grades: readonly string[] = DEFAULT_GRADES): string | undefined {
  const spelling = (text: string) => text.toLowerCase().replace(/[\s_-]+(?=\S)/g, '');
  const own = grades.find((grade) => grade === word) ?? grades.find((grade) => spelling(grade) === spelling(word));
  return own ?? grades.find((grade) => grade === GRADES.get(fold(word).replace(/^used/, '')));
}

/** Any of three columns, or a mark, can say that a copy is defective, and then it has no grade. */
export function readCondition(text: (field: Field) => string | null, reading: Reading, isMarked: boolean) {
  const { grades = DEFAULT_GRADES, hasGrades } = reading;
  let condition: Condition | null = isMarked ? 'defective' : null;
  let grade: string | null = null;
  for (const field of ['status', 'condition', 'grade'] as const) {
    const word = text(field);
    const state = word === null ? 'available' : stateOf(word);
    if (word === null || (field === 'status' && state === 'available')) continue;
    const stated = field === 'grade' || (field === 'condition' && (hasGrades || !state)) ? gradeOf(word, grades) : null;
    if (!stated && state !== 'good' && state !== 'defective') {
      const others = field === 'status' ? 'available' : grades.join(', ');
      const fix = `give ${flag('value', `${field}:${word}=MEANING`)} with one of those, or with skip`;
      throw invalid(field, `${excerpt(word)} is not good or defective, nor ${others}: ${fix}`);
    }
    if (stated && grade && stated !== grade) {
      throw invalid('grade', `is ${stated}, but the condition is ${grade}: correct one, or give --column condition=`);
    }
    grade = stated ?? grade;
    // A grade alone must not correct a defective copy to a good one.
    if (field === 'grade' && stated && state !== 'defective') continue;
    if (condition !== 'defective') condition = state === 'defective' ? state : 'good';
  }
  return { condition, grade: condition === 'defective' ? null : grade };
}
