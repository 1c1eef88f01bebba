// Makes stock operations of a platform's movements. The feed takes any copy off sale, but puts back only what it took off.
import { required } from '../../../src/collections.js';
import type { CopyNews, Reported, StockOperation } from '../../../src/contract/types.js';
import { isGone } from '../../../src/input/platform-stock.js';
import { feedFlag } from '../../../src/platform/flag.js';
import { routeFor, titleOf } from '../../../src/platform/routes.js';
import { spellLike } from '../../../src/warehouses.js';
import { wordsIdOf, type Copy, type Word } from '../records.js';
import type { StockContext } from './context.js';
import { applyFromFeed } from './operations.js';
import { heard, stepsFor, type Step } from './words.js';

export function onReported(context: StockContext, { news: given, isChecked, leftFor }: Reported): void {
  const { stock } = context;
  const warehouse = given.warehouse && stock.warehouses.known.spell(given.warehouse);
  const grade = spellLike(stock.settings.grades, given.grade);
  const news = { ...given, warehouse, grade };
  const report = new Report(context, news);
  const known = report.words.find(({ platform }) => platform === news.platform);
  const word = heard(known, news);
  const copy = stock.copy(news.sn);
  if (news.mayOnlyUndo && !copy?.byFeed?.includes('write-off')) return;
  if (copy && copy.isbn !== news.isbn)
    return report.flag(`under ISBN ${news.isbn}, and here it has ${copy.isbn}. Mend the record that is wrong.`);
  if (!copy) return word === known ? undefined : report.ofUnknown(word);

  const owner = report.ownerOf(copy);
  const holding = stock.holding(copy._id);
  const holder = holding?.copy.status === 'held' ? holding.hold.requestId : null;
  const isReturn = news.type === 'returned' && news.packageId !== null;
  const isBack = isReturn && holding?.copy.status === 'shipped' && holding.copy.packageId === news.packageId;
  if (owner !== news.platform && !isBack) return word === known ? undefined : report.ofOthers(copy, word, owner);
  if (word === known && !isReturn) return report.fillGrade(copy, word);
  if (holder && !isChecked && stepsFor(copy, 'held', word).length > 0)
    return context.reply({ kind: 'Doubted', requestId: holder, news: given });

  report.keep(word);
  if (isBack) return report.restock(copy, word);
  // The news of that shipment may still be on its way.
  if (isReturn) stock.saveCopy(Object.assign(copy, { returnedFrom: news.packageId }));
  if (word !== known && (holder === null || holder !== leftFor)) report.follow(copy);
}

/** For a copy that has just been recorded as shipped. */
export function restockIfBack(context: StockContext, copy: Copy, packageId: string): void {
  const { stock } = context;
  const { _id: sn, isbn, returnedFrom } = copy;
  if (returnedFrom !== packageId || stock.holding(sn)?.copy.packageId !== packageId) return;
  const { name } = routeFor(stock.settings.platforms, copy.warehouse);
  const word = stock.words.get(wordsIdOf({ isbn, sn }))?.words.find(({ platform }) => platform === name);
  if (word && stock.statusOf(copy) === 'shipped')
    new Report(context, { ...word, type: 'returned', sn, isbn }).restock(copy, word);
}

type Heading = Pick<CopyNews, 'platform' | 'sequence' | 'type' | 'sn' | 'isbn'> & Partial<CopyNews>;

/** One movement's effect on its copy. */
class Report {
  constructor(
    private readonly context: StockContext,
    private readonly news: Heading,
  ) {}

  get words(): Word[] {
    return this.context.stock.words.get(wordsIdOf(this.news))?.words ?? [];
  }

  ownerOf({ warehouse }: Copy): string {
    return routeFor(this.context.stock.settings.platforms, warehouse).name;
  }

  keep(word: Word): void {
    const others = this.words.filter(({ platform }) => platform !== word.platform);
    this.context.stock.saveWords({ _id: wordsIdOf(this.news), words: [...others, word] });
  }

  flag(detail: string): void {
    const { platform, sequence, type, sn } = this.news;
    const what = `says that this copy was ${type.replace('-', ' ')}, but ${detail}`;
    this.context.stock.others.push(feedFlag(platform, this.context.now, what, sn, [sn, sequence]));
  }

  ofUnknown(word: Word): void {
    const { stock } = this.context;
    const { sn, condition, grade, supplier, receivedAt } = this.news;
    this.keep(word);
    if (word.isGone) {
      // A file or a sync that was read earlier may still bring it.
      const document = stock.departures.get(sn) ?? { _id: sn, packageId: null };
      stock.departures.set(sn, document);
      return void stock.others.push({ kind: 'ensure', collection: 'departures', document });
    }
    if (word.warehouse === null) return this.flag('no copy has its SN. Run `outbound platform sync`.');
    const state = word.quality ?? { condition, grade };
    const place = { warehouse: word.warehouse, condition: state.condition as Step['condition'] };
    const step = { operation: 'receive', ...place, grade: place.condition === 'defective' ? null : state.grade };
    if (this.apply(step, { supplier, receivedAt })) this.follow(required(stock.copy(sn), 'received copy'));
  }

  /** A platform may receive a copy once its own has reported it gone, and says nothing about it otherwise. */
  ofOthers(copy: Copy, word: Word, owner: string): void {
    this.keep({ ...word, isEarly: !word.isGone });
    if (!word.isGone && this.wordOf(copy)?.isGone && copy.byFeed?.includes('write-off')) return this.follow(copy);
    if (this.context.stock.statusOf(copy) === 'shipped' && !word.isGone)
      return this.flag('here it is shipped. If it is on the shelf, restock it there.');
    const remedy = word.isGone ? 'Nothing was changed.' : 'It moves when that reports it gone. If not, ask both.';
    this.flag(`${titleOf(owner)} has it, in ${copy.warehouse}. ${remedy}`);
  }

  restock(copy: Copy, { warehouse, quality }: Word): void {
    delete copy.returnedFrom;
    const condition = quality?.condition === 'defective' ? quality.condition : null;
    if (this.apply({ operation: 'restock', warehouse, condition })) this.follow(copy);
  }

  /** Brings the copy into line with its platform's word, and then with that of a platform which has it now. */
  follow(copy: Copy): void {
    const { stock } = this.context;
    const word = this.wordOf(copy);
    if (!word) return;
    const mayRestore = () => copy.writtenOff && copy.byFeed?.includes('write-off');
    if (!word.isGone && mayRestore()) this.apply({ operation: 'restore', warehouse: word.warehouse });
    const status = stock.statusOf(copy);
    for (const step of stepsFor(copy, status, word)) this.apply(step);
    if (word.isGone) {
      const heir = this.words.find(({ isEarly, warehouse }) => isEarly && warehouse);
      if (!heir || !mayRestore()) return;
      this.keep({ ...heir, isEarly: false });
      if (this.apply({ operation: 'restore', warehouse: heir.warehouse }) && this.wordOf(copy) !== word)
        this.follow(copy);
    } else if (status === 'available' || status === 'held') {
      const { quality } = word;
      if (quality?.condition === 'good' && copy.condition === 'defective')
        this.flag('it was marked defective here. If it is good, correct it.');
      this.keep({
        ...word,
        warehouse: null,
        isEarly: false,
        ...(quality && { quality: { ...quality, condition: null } }),
      });
      this.fillGrade(copy, word);
    } else if (
      status === 'quarantined' ||
      (this.news.sequence === word.sequence && /received|returned/.test(this.news.type))
    ) {
      // A return of an earlier shipment is old news.
      if (status === 'shipped' && this.news.packageId) return;
      const how = `${word.quality?.condition === 'defective' ? ' as defective' : ''}${word.warehouse ? ` in ${word.warehouse}` : ''}`;
      this.flag(
        `here it is ${status}. If it is on the shelf, ${status === 'shipped' ? 'restock' : 'restore'} it${how}.`,
      );
    }
  }

  fillGrade(copy: Copy, { quality }: Word): void {
    const { grade, sequence } = this.news;
    const isUngraded = !copy.grade && copy.condition === 'good' && this.context.stock.statusOf(copy) === 'available';
    if (grade && isUngraded && !isGone(this.news) && sequence > (quality?.sequence ?? -1))
      this.apply({ operation: 'regrade', grade });
  }

  private wordOf(copy: Copy): Word | undefined {
    const owner = this.ownerOf(copy);
    return this.words.find(({ platform }) => platform === owner);
  }

  /** Says whether it was applied, and flags it if not. */
  private apply(step: Step, origin: Partial<Pick<StockOperation, 'supplier' | 'receivedAt'>> = {}): boolean {
    const { platform, sequence, type, sn, isbn } = this.news;
    const { operation, warehouse = null, condition = null, grade = null } = step;
    const { supplier = null, receivedAt = null } = origin;
    const operationId = `feed:${platform}:${sequence}:${operation}`;
    const fields = {
      warehouse,
      condition,
      grade,
      supplier,
      receivedAt,
      requestId: null,
      recordVersion: null,
      ifStatus: null,
    };
    const reason = operation === 'write-off' ? `feed: ${type}` : null;
    const { outcome, detail } = applyFromFeed(this.context, {
      kind: 'StockOperation',
      operation,
      operationId,
      sn,
      isbn,
      reason,
      ...fields,
    });
    if (outcome === 'refused') this.flag(`${operation} was refused: ${detail} Mend that, and ${operation} it.`);
    return outcome === 'applied';
  }
}
