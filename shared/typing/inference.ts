import { COMMA, isDigit, POINT, ZERO } from '../base/ascii.ts';
import { MAX_COLUMNS, MAX_SPARSE_COLUMNS } from '../base/limits.ts';
import { ColumnBuffer } from '../columns/column-buffer.ts';
import {
  columnNameOf,
  foldName,
  type InferredColumn,
  isUsableName,
  type SchemaRules,
  type TypeName,
} from '../columns/schema.ts';
import {
  BINARY,
  type FieldHint,
  type FieldWriter,
  NESTED,
  type RowWriter,
  TEXT,
  type ValueKind,
} from '../contracts/rows.ts';
import { describeNumericText } from './advice/number-advice.ts';
import { NumberSurvey } from './advice/number-survey.ts';
import { ColumnWriter } from './column-writer.ts';
import { isNullWord } from './type-mismatch.ts';

/** Narrowest first. A column takes the first type that every one of its values fits. */
const CANDIDATES: readonly TypeName[] = ['bool', 'int64', 'float64', 'date', 'timestamp', 'string', 'json', 'binary'];
const bitOf = (type: TypeName): number => 1 << CANDIDATES.indexOf(type);
const [INT64, FLOAT64, STRING, JSON_TEXT, BYTES] = (['int64', 'float64', 'string', 'json', 'binary'] as const).map(
  bitOf,
);
const PARSED_TYPES = CANDIDATES.slice(0, CANDIDATES.indexOf('string'));
/** Also says that no value was seen, since no value fits every type. */
const ANY_TYPE = (1 << CANDIDATES.length) - 1;
/** What a blank or a null word fits. */
const ALL_BUT_BYTES = ANY_TYPE & ~BYTES;

/** A key is sparse if fewer than one in this many records have it, or only one of several. */
const SPARSE_RATIO = 100;

const parsersFor = (hint: FieldHint): ColumnWriter[] =>
  PARSED_TYPES.map((type) => new ColumnWriter(new ColumnBuffer({ name: type, type }), true, hint));
const POINT_PARSERS = parsersFor({});
const COMMA_PARSERS = parsersFor({ hasDecimalComma: true });

/** Finds the columns of the records written to it. Malformed records are ignored. */
export class Inference implements RowWriter {
  readonly #guesses = new Map<string, Guess>();
  readonly #inRecord: Guess[] = [];
  readonly #rules: SchemaRules;
  readonly #fixedTypes: Map<string, TypeName>;
  #hasFailed = false;
  #records = 0;
  #bytesLeft: number;

  /** It is full once it has seen `maxBytes` of records. */
  constructor(rules: SchemaRules = {}, maxBytes = Number.POSITIVE_INFINITY) {
    this.#rules = rules;
    this.#fixedTypes = new Map(rules.fixed?.map(({ name, type }) => [foldName(name), type]));
    this.#bytesLeft = maxBytes;
  }

  get isFull(): boolean {
    return this.#bytesLeft <= 0;
  }

  /**
   * More than `MAX_COLUMNS` of them, or `MAX_SPARSE_COLUMNS` sparse ones, means that there are too many, not how many.
   * `isLate` says that records which lacked the new fields came before these.
   */
  columns(isLate = false): InferredColumn[] {
    const records = this.#records + Number(isLate);
    let sparse = 0;
    const columns =
      this.#records === 0 ? [] : [...this.#guesses.values()].flatMap((guess) => guess.column(records) ?? []);
    return columns.filter(({ isSparse }) => !isSparse || sparse++ <= MAX_SPARSE_COLUMNS);
  }

  /** What to tell the user if a column is text only because of values that an option would read. */
  notice(format: string): string | undefined {
    const surveys = Array.from(this.#guesses.values(), ({ survey }) => survey);
    return describeNumericText(surveys, this.columns(), { rules: this.#rules, format });
  }

  /** The keys that held only nulls, and so give no column. */
  nullFields(): string[] {
    return [...this.#guesses.values()].filter((guess) => !guess.column(this.#records)).map(({ name }) => name);
  }

  field(field: string, hint?: FieldHint): FieldWriter {
    const name = columnNameOf(field);
    let guess = this.#guesses.get(foldName(name));
    if (!guess) {
      const type = this.#fixedTypes.get(foldName(name));
      guess = new Guess(name, type ? { type } : (hint ?? {}), this.#rules, this.#inRecord);
      if (isUsableName(field) && this.#guesses.size <= 2 * MAX_COLUMNS) this.#guesses.set(foldName(name), guess);
    }
    return guess;
  }

  fail(): void {
    this.#hasFailed = true;
  }

  dropRecord(): void {
    for (const guess of this.#inRecord) guess.inRecord = ANY_TYPE;
    this.#inRecord.length = 0;
    this.#hasFailed = false;
  }

  endRecord(_offset: number, _line: number, _bytes: Buffer, start: number, end: number): void {
    this.#bytesLeft -= end - start + 1;
    if (!this.#hasFailed) {
      for (const guess of this.#inRecord) {
        guess.possible &= guess.inRecord;
        guess.values++;
      }
      this.#records++;
    }
    this.dropRecord();
  }
}

class Guess implements FieldWriter {
  possible = ANY_TYPE;
  inRecord = ANY_TYPE;
  values = 0;
  readonly name: string;
  readonly survey: NumberSurvey;
  readonly #hint: FieldHint;
  readonly #rules: SchemaRules;
  readonly #written: Guess[];
  #hasLeadingZeros = false;

  constructor(name: string, hint: FieldHint, rules: SchemaRules, written: Guess[]) {
    this.survey = new NumberSurvey(name, hint.hasDecimalComma);
    this.#rules = rules;
    this.name = name;
    this.#hint = hint;
    this.#written = written;
  }

  write(kind: ValueKind, bytes: Buffer, start: number, end: number): void {
    if (this.#hint.type || (kind === TEXT && start === end && this.#hint.isListed)) return;
    let types = this.#typesFitting(kind, bytes, start, end);
    if (types & (INT64 | FLOAT64)) this.survey.addPlain(kind, bytes, start, end, (types & INT64) !== 0);
    else if (this.#rules.nullWords && isNullWord(this.#rules, kind, bytes.subarray(start, end))) types = ALL_BUT_BYTES;
    else this.survey.add(kind, bytes, start, end);
    this.#hasLeadingZeros ||= isPadded(bytes, start, end);
    this.inRecord &= types;
    this.#written.push(this);
  }

  column(records: number): InferredColumn | undefined {
    const { name, values } = this;
    const { type: given, isListed } = this.#hint;
    if (given) return { name, type: given };
    if (this.possible === ANY_TYPE && !isListed) return undefined;
    // Blanks fit every parsed type at once, which no value does.
    const isEmpty = (this.possible & bitOf('bool') && this.possible & bitOf('date')) !== 0;
    const type = (!isEmpty && CANDIDATES.find((candidate) => this.possible & bitOf(candidate))) || 'string';
    const hasLeadingZeros = type === 'string' && this.#hasLeadingZeros;
    const hasLongIntegers = type === 'int64' && (this.possible & FLOAT64) === 0;
    const isSparse = !isListed && (values * SPARSE_RATIO < records || (values === 1 && records > 1));
    return {
      name,
      type,
      ...(isEmpty && { isEmpty }),
      ...(isSparse && { isSparse }),
      ...(hasLeadingZeros && { hasLeadingZeros }),
      ...(hasLongIntegers && { hasLongIntegers }),
    };
  }

  #typesFitting(kind: ValueKind, bytes: Buffer, start: number, end: number): number {
    if (kind === BINARY) return BYTES;
    if (kind === NESTED) return JSON_TEXT;
    const parsers = this.#hint.hasDecimalComma ? COMMA_PARSERS : POINT_PARSERS;
    // The survey must know numbers also after a value has ruled their types out.
    const isSurveyed = !this.survey.isText && (this.possible & (INT64 | FLOAT64)) === 0;
    const tried = isSurveyed ? this.possible | FLOAT64 : this.possible;
    let types = STRING | JSON_TEXT;
    for (let i = 0; i < parsers.length; i++) {
      if ((tried & (1 << i)) === 0) continue;
      parsers[i].buffer.length = 0;
      if (parsers[i].write(0, kind, bytes, start, end)) types |= 1 << i;
    }
    // 1.0 fits an integer column, but suggests that other values have fractions.
    const isFraction = types & INT64 && types & FLOAT64 && hasSeparator(bytes, start, end);
    return isFraction ? types & ~INT64 : types;
  }
}

const isPadded = (bytes: Buffer, start: number, end: number): boolean =>
  end - start > 1 && bytes[start] === ZERO && bytes.subarray(start, end).every(isDigit);

function hasSeparator(bytes: Buffer, start: number, end: number): boolean {
  for (let i = start; i < end; i++) if (bytes[i] === POINT || bytes[i] === COMMA) return true;
  return false;
}
