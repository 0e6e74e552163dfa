import { COMMA, POINT } from '../../base/ascii.ts';
import type { ColumnOptions } from '../../columns/schema.ts';
import { NESTED, NUMBER, STRING, TEXT, type ValueKind } from '../../contracts/rows.ts';

export interface Notation {
  readonly thousandsSeparator?: ColumnOptions['thousandsSeparator'];
  readonly decimal: '.' | ',';
  readonly pattern: RegExp;
}

function notation(
  decimal: Notation['decimal'],
  thousandsSeparator?: Notation['thousandsSeparator'],
  gap = '',
): Notation {
  const grouped = gap && `|[1-9]\\d{0,2}(?:[${gap}]\\d{3})+|[1-9]\\d?(?:[${gap}]\\d\\d)+[${gap}]\\d{3}`;
  return { decimal, thousandsSeparator, pattern: new RegExp(`^(?:0|[1-9]\\d*${grouped})([${decimal}]\\d+)?$`) };
}

/** The likeliest first. */
export const NOTATIONS: readonly Notation[] = [
  notation('.'),
  notation('.', ',', ','),
  notation(',', '.', '.'),
  notation('.', ' ', ' \u00a0\u202f\u2009'),
  notation(',', ' ', ' \u00a0\u202f\u2009'),
  notation('.', "'", "'\u2019"),
];

const SYMBOL = String.raw`[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY`;
const DECORATED = new RegExp(
  String.raw`^-?(?:(${SYMBOL})[ \xa0\u202f]?-?)?(\d.*?)(?:[ \xa0\u202f]?(${SYMBOL}))?$`,
  'u',
);
const NULL_WORD = /^(n\/?a|n\.a\.|<na>|null|\(null\)|none|nil|nan|missing|unknown|\\N|[-–—?.]{1,3}|#[\w/]+[!?]?)$/i;
/** Words in the names of columns whose digits are no quantity. */
const CODE = /(^|[^a-z])(id|zip|(zip|post|postal)?code|postal|plz|(tele)?phone|tel|mobile|fax|ssn|sku|ip)s?($|[^a-z])/;
const MAX_VALUE_BYTES = 48;
/** A double holds no more. */
const MAX_DIGITS = 15;
const MAX_WORDS = 5;
/** A word that is not known to mean null must be this rare, or the column is text. */
const NUMBERS_PER_WORD = 10;

/** Finds out whether a column's values are all numbers in some notation, or words in the place of one. */
export class NumberSurvey {
  readonly name: string;
  readonly words = new Set<string>();
  readonly symbols = new Set<string>();
  /** Those that read every number so far. */
  notations = NOTATIONS;
  hasFraction = false;
  /** Some numbers are strings, which only a declared column reads. */
  hasStrings = false;
  /** The first number that is not plain. */
  formatted: string | undefined;
  #isText = false;
  #isDecimalKnown = false;
  #numbers = 0;
  #unknownWords = 0;
  /** Groups of digits alone may be a phone number or a list. */
  #isQuantity = false;
  #digits = 0;
  readonly #hasDecimalComma: boolean;

  constructor(name: string, hasDecimalComma = false) {
    this.name = name;
    this.#hasDecimalComma = hasDecimalComma;
    if (hasDecimalComma) this.#keepDecimal(',');
  }

  /** A value that options would read and the defaults do not, if the column is numeric but for such values. */
  get example(): string | undefined {
    return this.#numbers > 0 ? this.loneExample : undefined;
  }

  /** The same for a column that is known to be numeric. */
  get loneExample(): string | undefined {
    if (this.#isText || this.#unknownWords * NUMBERS_PER_WORD > this.#numbers) return undefined;
    if (this.formatted === undefined) return this.words.values().next().value;
    return this.#isQuantity ? this.formatted : undefined;
  }

  /** No later value can make the column numeric. */
  get isText(): boolean {
    return this.#isText;
  }

  get isCode(): boolean {
    return CODE.test(this.name.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toLowerCase());
  }

  /** Takes a value that reads as a number already. It makes no string, since most values come this way. */
  addPlain(kind: ValueKind, bytes: Buffer, start: number, end: number, isInteger = false): void {
    this.#numbers++;
    this.#isQuantity ||= end - start <= 3;
    if (isInteger) return;
    for (let i = start; i < end && !this.#isDecimalKnown; i++) {
      if (bytes[i] !== POINT && bytes[i] !== COMMA) continue;
      this.hasFraction = true;
      // A JSON number is read whatever the separators are, and the point of 1.234 may be either.
      this.#isDecimalKnown = kind === TEXT && end - i !== 4;
      if (this.#isDecimalKnown) this.#keepDecimal(String.fromCharCode(bytes[i]));
    }
  }

  add(kind: ValueKind, bytes: Buffer, start: number, end: number): void {
    if (this.#isText) return;
    this.#isText = kind >= NESTED || end - start > MAX_VALUE_BYTES;
    if (this.#isText) return;
    const raw = bytes.toString('utf8', start, end);
    const text = kind === TEXT ? raw.trim() : raw;
    if (text === '') return;
    if (NULL_WORD.test(text) || !/\p{Nd}/u.test(text)) this.#addWord(text);
    else if (kind === NUMBER) this.addPlain(kind, bytes, start, end);
    else this.#addNumber(text);
    this.hasStrings ||= kind === STRING && !this.words.has(text);
  }

  #keepDecimal(separator: string): void {
    this.notations = this.notations.filter(({ decimal }) => decimal === separator);
  }

  #addWord(word: string): void {
    this.words.add(word);
    if (!NULL_WORD.test(word)) this.#unknownWords++;
    // The flag's list has no way to hold a comma, and an infinity is not missing.
    this.#isText =
      /,|^[+-]?inf(inity)?$/i.test(word) ||
      this.words.size > MAX_WORDS ||
      this.#unknownWords > MAX_WORDS + this.#numbers / NUMBERS_PER_WORD;
  }

  #addNumber(text: string): void {
    const [, before, body = '', after] = DECORATED.exec(text) ?? [];
    const fitting = NOTATIONS.filter(({ pattern }) => pattern.test(body));
    const symbol = before ?? after;
    this.#isText = fitting.length === 0 || (before !== undefined && after !== undefined);
    if (this.#isText) return;
    this.#numbers++;
    this.notations = this.notations.filter((candidate) => fitting.includes(candidate));
    const hasFraction = fitting[0].pattern.exec(body)?.[1] !== undefined;
    this.hasFraction ||= hasFraction || body.includes(this.notations[0]?.decimal ?? '.');
    if (symbol) this.symbols.add(symbol);
    const hasGroups = this.#hasDecimalComma && body.includes('.');
    if (symbol || hasGroups || fitting[0] !== NOTATIONS[0]) this.formatted ??= text;
    const digits = body.replace(/\D/g, '').length;
    const hasOtherLength = this.#digits > 0 && digits !== this.#digits && Math.min(digits, this.#digits) < 7;
    this.#isQuantity ||= hasFraction || symbol !== undefined || hasOtherLength || /^(\d\d?,|\d+,\d+$)/.test(body);
    this.#digits = digits;
    this.#isText = digits > MAX_DIGITS;
  }
}
