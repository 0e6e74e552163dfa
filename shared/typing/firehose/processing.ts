import { messageOf } from '../../base/errors.ts';
import { MAX_COLUMNS } from '../../base/limits.ts';
import { memberAsJson, unwritableKindOf } from '../../codecs/json/exact.ts';
import type { ColumnBuffer } from '../../columns/column-buffer.ts';
import { bytesAt, type Row, rowAt } from '../../columns/row.ts';
import {
  columnNameOf,
  type DeclaredColumn,
  foldName,
  type InferredColumn,
  isUsableName,
  LINEAGE_COLUMNS,
  type SchemaRules,
  type TypeName,
} from '../../columns/schema.ts';
import type { ColumnVector, Tablet } from '../../columns/tablet.ts';
import type { Origin } from '../../contracts/emitter.ts';
import { type FieldHint, type FieldWriter, NUMBER, type RowWriter } from '../../contracts/rows.ts';
import { privateCatalog } from '../catalog.ts';
import type { Field } from '../field.ts';
import type { DroppedFields } from '../fields/dropped-fields.ts';
import { TabletBuilder } from '../tablet-builder.ts';
import { asUserCode } from '../time-limit.ts';
import { writeValue } from '../write-value.ts';
import { DirectTyping, type Typing, type TypingOptions } from './typing.ts';
import { ProcessWarnings } from './warnings.ts';

export type Processor = (row: Row) => unknown;

const LINEAGE_NAMES = new Set(LINEAGE_COLUMNS.map(({ name }) => name));

/**
 * Through the user's `process`, one record at a time. An inferred schema follows what it returns,
 * so a column that it drops or retypes never reaches the catalog as it was read.
 */
export class ProcessedTyping implements Typing, RowWriter {
  readonly rows: RowWriter = this;
  /** The keys that `process` returned with no value. */
  readonly nullFields = new Set<string>();
  readonly #process: Processor;
  readonly #notice: TypingOptions['notice'];
  readonly #sampled: TypingOptions['sampled'];
  readonly #rules: SchemaRules;
  readonly #dropped: DroppedFields;
  readonly #warnings = new ProcessWarnings();
  readonly #output: DirectTyping;
  #input!: DirectTyping;
  /** The input has had a field that the origin's head lacks. */
  #isPastHead = false;
  #hasHead = false;
  /** By folded name, since each of a record's rows may have the same new key. The first value gives the type. */
  readonly #newColumns = new Map<string, InferredColumn>();

  /** The record's values that fit only a wider type than their column has on input, by the column's name. */
  readonly #outgrown = new Map<string, ColumnVector>();

  constructor(
    builder: TabletBuilder,
    options: TypingOptions,
    rules: SchemaRules,
    process: Processor,
    dropped: DroppedFields,
  ) {
    // The sample is of what `process` gets, so it applies only to a column that keeps its type.
    this.#output = new DirectTyping(builder, { ...options, sampled: undefined });
    this.#sampled = options.sampled;
    this.#notice = options.notice;
    this.#rules = rules;
    this.#process = process;
    this.#dropped = dropped;
  }

  get needsColumns(): boolean {
    return this.#input.needsColumns || this.#output.needsColumns;
  }

  get warnings(): string[] {
    return this.#warnings.messages;
  }

  get isFull(): boolean {
    return this.#input.needsColumns || this.#output.rows.isFull;
  }

  async begin(origin: Origin): Promise<void> {
    await this.#output.begin(origin, []);
    const onOutgrown = (value: ColumnBuffer): void => void this.#outgrown.set(value.column.name, value.vector(1));
    this.#input = new DirectTyping(new TabletBuilder(this.#rules), {
      catalog: privateCatalog(),
      notice: this.#notice,
      onOutgrown,
      onRescue: this.#output.rows.adviser.onRescue,
    });
    await this.#input.begin(origin);
    this.#isPastHead = false;
    this.#hasHead = origin.columns.length > 0;
  }

  unmatchedColumns(): DeclaredColumn[] {
    const unfilled = new Set(this.#output.unmatchedColumns());
    return this.#input.unmatchedColumns().filter((column) => unfilled.has(column));
  }

  beginPiece(): void {
    this.#input.beginPiece();
    this.#output.beginPiece();
  }

  addColumns(inferAhead: (isLate: boolean) => readonly InferredColumn[]): Promise<void> {
    if (!this.#input.needsColumns)
      return this.#output.addColumns(() => [...this.#newColumns.values()], this.#isPastHead);
    this.#isPastHead = this.#hasHead;
    return this.#input.addColumns(inferAhead);
  }

  field(name: string, hint?: FieldHint): FieldWriter {
    return this.#input.rows.field(name, hint);
  }

  fail(reason: string): void {
    this.#input.rows.fail(reason);
  }

  dropRecord(): void {
    this.#input.rows.dropRecord();
  }

  endRecord(offset: number, line: number, bytes: Buffer, start: number, end: number): void {
    const [input, output] = [this.#input.rows, this.#output.rows];
    input.endRecord(offset, line, bytes, start, end);
    if (input.needsColumns) return;
    const [reject] = input.takeRejects();
    if (reject) {
      output.reject(reject);
    } else {
      if (this.#newColumns.size > 0) this.#newColumns.clear();
      try {
        this.#writeResults(this.#takeInput(), offset);
      } catch (error) {
        output.fail(`process failed: ${messageOf(error)}`);
      }
      output.settleRecord(offset, line, bytes, start, end);
    }
    input.clear();
  }

  #takeInput(): Tablet {
    const tablet = this.#input.rows.peek();
    if (this.#outgrown.size === 0) return tablet;
    const columns = tablet.columns.map((vector) => this.#outgrown.get(vector.name) ?? vector);
    this.#outgrown.clear();
    return { ...tablet, columns };
  }

  #writeResults(input: Tablet, offset: number): void {
    const output = this.#output.rows;
    const row = rowAt(input, 0);
    const jsonNumbers = input.columns.filter(({ name, type }) => type === 'json' && typeof row[name] === 'number');
    const sourceTexts = new Map(jsonNumbers.map((vector) => [vector.name, bytesAt(vector, 0)]));
    const { _rescued: rescuedOnInput } = row;
    for (const { entries, rescued } of asUserCode('process', () => resultsOf(this.#process(row), rescuedOnInput))) {
      for (const [name, value] of entries) {
        if (this.#dropped.matches(name)) continue;
        if (typeof value === 'string' && !value.isWellFormed() && !LINEAGE_NAMES.has(name))
          throw new TypeError(`${name} has half of a surrogate pair, as when text is cut inside an emoji`);
        try {
          this.#write(name, value, sourceTexts.get(name));
        } catch (error) {
          throw new TypeError(`${name}: ${messageOf(error)}`);
        }
      }
      for (const [name, json] of rescued) {
        if (this.#dropped.matches(name)) continue;
        output.rescue(name, json);
        if (this.#rules.declared && Object.hasOwn(rescuedOnInput ?? {}, name)) this.#warnings.addPassedOn(name);
      }
      output.endRow(offset);
    }
  }

  /** `sourceText` is the input text of a JSON number. It is written instead if the value is unchanged. */
  #write(name: string, value: unknown, sourceText: Buffer | undefined): void {
    if (LINEAGE_NAMES.has(name)) return;
    const output = this.#output.rows;
    if (this.#rules.declared && !output.hasColumn(name)) this.#warnings.addUndeclared(name);
    if (value === null || value === undefined) {
      if (this.nullFields.size < MAX_COLUMNS) this.nullFields.add(name);
      return;
    }
    if (!this.#rules.declared && !output.hasColumn(name) && isUsableName(name) && output.mayGrow(name)) {
      const typeOnInput = this.#input.rows.columns.find((column) => column.name === name)?.type;
      // Only one record is available, so a key counts as sparse if the earlier records lacked it.
      const isNewKey = output.hasRowsOfOrigin && !typeOnInput && !this.nullFields.has(name);
      const isSparse = isNewKey || this.#input.sparse.has(foldName(name));
      const own = typeOf(value, typeOnInput);
      const type = (own === typeOnInput && this.#sampled?.().widen({ name, type: own })) || own;
      const column = { name: columnNameOf(name), type, isSparse };
      if (!this.#newColumns.has(foldName(column.name))) this.#newColumns.set(foldName(column.name), column);
    }
    const hint = typeof value === 'number' ? NUMBER_HINT : undefined;
    const field = output.field(name, hint);
    if (sourceText && Object.is(Number(sourceText.toString()), value))
      field.write(NUMBER, sourceText, 0, sourceText.length);
    else if (this.#wouldRound(name, value)) output.onMismatch(field as Field, NUMBER, Buffer.from(String(value)));
    else writeValue(field, value);
  }

  /** A field keeps the hint of its first value, which lets a float column take any number. */
  #wouldRound(name: string, value: unknown): boolean {
    if (typeof value !== 'bigint' || Number.isSafeInteger(Number(value))) return false;
    return this.#output.rows.inferredTypeOf(name) === 'float64';
  }
}

/** A JavaScript number is a float already, so nothing about it can be lost. */
const NUMBER_HINT: FieldHint = { type: 'float64' };

/** The fields of each row that `process` returned, and its rescued values as JSON. */
function resultsOf(result: unknown, rescuedOnInput: unknown): { entries: [string, unknown][]; rescued: string[][] }[] {
  const rows = Array.from(Array.isArray(result) ? result : [result]).filter((item) => item !== null);
  return rows.map(asRow).map((row) => {
    const rescued = ('_rescued' in row ? row._rescued : rescuedOnInput) ?? {};
    if (typeof rescued !== 'object' || unwritableKindOf(rescued))
      throw new TypeError('_rescued must be a plain object, or null');
    return {
      entries: Object.entries(row),
      rescued: Object.keys(rescued).map((name) => [name, memberAsJson(rescued, name)]),
    };
  });
}

function asRow(result: unknown): Record<string, unknown> {
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new TypeError('it returned a promise, and must not be async');
  }
  // A Map or a generator has no entries of its own, and would pass for a row of nulls.
  const kind = Object.prototype.toString.call(result).slice('[object '.length, -1);
  const unwritable = unwritableKindOf(result);
  if (kind === 'Object' && !unwritable) return result as Record<string, unknown>;
  const returned = result === undefined ? 'nothing' : `a value of type ${kind === 'Object' ? unwritable : kind}`;
  throw new TypeError(`it returned ${returned}; return a row, an array of rows or null`);
}

/** A column keeps the type that it was read with, unless its value no longer looks like one. */
function typeOf(value: unknown, typeOnInput: TypeName | undefined): TypeName {
  if (typeOnInput === 'json') return 'json';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int64';
  if (typeof value === 'number') return typeOnInput === 'int32' && Number.isInteger(value) ? 'int32' : 'float64';
  if (value instanceof Date) return 'timestamp';
  if (value instanceof Uint8Array) return 'binary';
  if (typeof value !== 'string') return 'json';
  if (typeOnInput === 'date' || typeOnInput === 'timestamp') {
    if (/^\d{4}-\d\d-\d\d$/.test(value)) return 'date';
    return /^\d{4}-\d\d-\d\dT/.test(value) ? 'timestamp' : 'string';
  }
  return typeOnInput?.startsWith('decimal') && /^-?[\d.]+$/.test(value) ? typeOnInput : 'string';
}
