/** Folded column names, in ranks. A column of an earlier rank is preferred, and two of the same rank compete. */
const NAMES = {
  sn: [
    // One rank, since any of them may also head a column that only numbers the rows.
    'sn serialnumber serialno serialnum serialnr serial sn码 sn号 序列号 唯一码',
    'serialnumbers serialnos serials lotserial lotserialnumber lotserialno seriallotnumber seriallotno',
    'barcode barcodeno barcodenumber itemsbarcode 952p 条码 条码号 条形码 馆藏条码',
    'accessionnumber accessionno inventorynumber assettag 财产号 登录号',
  ],
  isbn: [
    'isbn isbn13 isbn10 isbnnumber isbnno isbncode isbn号 isbn码 书号 国际标准书号 ean ean13 eanisbn13 upcisbn10',
    '13digitisbn 10digitisbn isbns isbnissn isbnupc isbnean eanisbn biblioitemsisbn 020a gtin isn 标准书号',
  ].flatMap((names) => names.split(' ')),
  condition: ['condition cond conditioncode conditiongrade physicalcondition quality 品相 品质 成色 质量状态'],
  grade: ['grade grading 品级 品相等级'],
  status: ['status 状态', 'stockstatus inventorystatus 库存状态 馆藏状态'],
  warehouse: ['warehouse warehouseid warehousecode 仓库 仓库编码', 'warehousename 仓库名称', '所在仓库'],
  receivedAt: [
    'receivedat receivedon received receiveddate datereceived receiptdate 入库时间 入库日期',
    'receivedtime 收货时间 收货日期',
    'acquired acquiredon acquireddate dateacquired acquisitiondate dateaccessioned',
    'date 日期',
  ],
  supplier: [
    'supplier supplierid suppliercode vendor vendorid 供应商 供应商编码 供货商',
    'suppliername vendorname 供应商名称',
  ],
  quantity: [
    'quantity qty copies count units pcs 数量 册数',
    'quantityreceived qtyreceived receivedquantity receivedqty 入库数量 收货数量',
    'quantityonhand qtyonhand onhand stockquantity stockqty 库存数量',
  ],
  recordVersion: ['recordversion'],
};

export type Field = keyof typeof NAMES;
export const FIELDS = Object.keys(NAMES) as Field[];

/** Folded names that may be the day of receipt, though not for certain. */
export const OTHER_RECEIPT =
  /^(?:date)?(?:added|entry|entered|purchased?|arriv..|receiving)(?:date|on|at)?$|^datein$|(?:购入|进货|到货)(?:日期|时间)/;

/** "Book Condition" is the condition, but "Book Date" is not when the copy was received. */
const SUBJECT = /^(?:book|copy|item(?!sbarcode)|product|unit(?!s$)|图书|书籍|商品)(?!date$|日期$)/;
const PUNCTUATION = /[^\p{L}\p{N}]/gu;
/** A remark in brackets, as in "Received (UTC)", is no part of a name, unless it is "Date (published)". */
const REMARK = /(?<!^)[(（](?!pub|出版)[^()（）]*[)）]$/i;

export const ONE = /^0*1(?:[.,](?!000\b)0+)?(?:e\+0+)? ?(?:pcs?|ea|copy|copies|units?|册|本)?$/i;

/** Without case, width, spacing and punctuation. */
export const fold = (text: string) => text.normalize('NFKC').replace(PUNCTUATION, '').toLowerCase();
export const foldName = (title: string) => fold(title.replace(REMARK, '')).replace(SUBJECT, '');

const MEANINGS = new Map<string, { field: Field; rank: number }>();
for (const field of FIELDS) {
  NAMES[field].forEach((names, rank) => names.split(' ').forEach((name) => MEANINGS.set(name, { field, rank })));
}

export const meaningOf = (title: string) => MEANINGS.get(foldName(title));
export const fieldNamed = (name: string) => FIELDS.find((field) => fold(field) === fold(name));
