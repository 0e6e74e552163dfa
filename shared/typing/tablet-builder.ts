import { MAX_COLUMNS, MAX_RESCUED_FIELDS, MiB } from '../base/limits.ts';
import type { ColumnBuffer } from '../columns/column-buffer.ts';
import {
  type Column,
  columnNameOf,
  type DeclaredColumn,
  explicitColumnsOf,
  foldName,
  isUsableName,
  type SchemaRules,
  type TypeName,
} from '../columns/schema.ts';
import { SpareBuffers } from '../columns/spare-buffers.ts';
import type { Tablet } from '../columns/tablet.ts';
import type { Origin } from '../contracts/emitter.ts';
import type { Reject, TabletResult, Tally } from '../contracts/firehose.ts';
import type { FieldHint, FieldWriter, ValueKind } from '../contracts/rows.ts';
import { ColumnWriter } from './column-writer.ts';
import { Field, type FieldOwner } from './field.ts';
import { Lineage } from './lineage.ts';
import type { RecordRun, RunWriter } from './record-run.ts';
import { describeTypeMismatch, isBlank, isNullWord, RescuedValues, valueAsJson, withAdvice } from './type-mismatch.ts';
import { ValueAdviser } from './value-adviser.ts';

const MAX_ROWS = 65_536;
const MAX_CELLS = 2 * MiB;
const MAX_INPUT_BYTES = 16 * MiB;
/** About what a reject's objects and reason take in memory. */
const REJECT_OVERHEAD_BYTES = 512;

/** Types records into a tablet, by the input rules: each becomes rows, or a reject. */
export class TabletBuilder implements RunWriter, FieldOwner {
  isFull = false;
  rowCount = 0;
  /** The last record was left out because it has a field that has no column yet. Add the column, then write it again. */
  needsColumns = false;
  /** Whether a field with no column could still get one. If not, its values are rescued. */
  mayGrow: (field: string) => boolean = () => true;
  /** No row may be kept before `addColumns`, not even one with no values. */
  awaitsColumns = false;
  /**
   * Takes each value of a kept record that fits only its inferred column's wider type, as the one row of a buffer of
   * that type. The builder's own row then holds no true value, and must be corrected or discarded.
   */
  onOutgrown: ((value: ColumnBuffer) => void) | undefined;
  mayWiden: (column: string) => boolean = () => true;
  readonly rules: SchemaRules;
  readonly adviser: ValueAdviser;
  readonly #spares: SpareBuffers;
  #buffers = new Map<string, ColumnBuffer>();
  /** Those of the columns whose types the user gave. */
  readonly #declaredBuffers = new Map<DeclaredColumn, ColumnBuffer>();
  readonly #inferredBuffers = new Set<ColumnBuffer>();
  readonly #required: ColumnBuffer[] = [];
  readonly #lineage = new Lineage();
  #maxRows = MAX_ROWS;
  #inputBytes = 0;
  #rowsCleared = 0;
  #rowsBeforeOrigin = 0;
  /** The declared columns that had no value in the origin's rows that were cleared. */
  #unfilled: readonly DeclaredColumn[] = [];
  #origin!: Origin;
  #fields = new Map<string, Field>();
  #tally!: Tally;
  #tallies: Tally[] = [];
  #rejects: Reject[] = [];
  #rescuedFields = new Set<string>();
  // The record being written:
  #firstRow = 0;
  #failure: string | undefined;
  #hasNewField = false;
  #rescuedInRow: RescuedValues | undefined;
  #rescuedInRecord: string[] | undefined;
  #outgrownInRecord: ColumnBuffer[] | undefined;

  constructor(rules: SchemaRules, spares = new SpareBuffers()) {
    this.rules = rules;
    this.adviser = new ValueAdviser(rules, this.#inferredBuffers);
    this.#spares = spares;
    for (const column of explicitColumnsOf(rules)) {
      const buffer = this.#spares.take(column);
      this.#buffers.set(foldName(column.name), buffer);
      this.#declaredBuffers.set(column, buffer);
      if (column.required) this.#required.push(buffer);
    }
    this.addColumns([]);
  }

  get columns(): Column[] {
    return Array.from(this.#buffers.values(), (buffer) => buffer.column);
  }

  /** Whether any record was kept, filtered or rejected since `clear`. */
  get hasRecords(): boolean {
    return this.#tallies.some((tally) => tally.read > 0);
  }

  /** Whether a row was kept since `setOrigin`. */
  get hasRowsOfOrigin(): boolean {
    return this.#rowsCleared + this.#firstRow > this.#rowsBeforeOrigin;
  }

  /** Says where the next records come from. Field writers from before are no longer valid. */
  setOrigin(origin: Origin): void {
    this.#origin = origin;
    this.#fields = new Map();
    this.adviser.setOrigin(origin);
    this.#unfilled = explicitColumnsOf(this.rules).filter(({ fromKey }) => fromKey === undefined);
    this.#rowsBeforeOrigin = this.#rowsCleared + this.rowCount;
    if (this.#tallies.at(-1)?.member !== origin.member) this.#startTally();
  }

  /** Adds those that are new, and lets writing go on. */
  addColumns(columns: readonly Column[]): void {
    for (const column of columns) {
      if (this.#buffers.has(foldName(column.name))) continue;
      const buffer = this.#spares.take(column);
      this.#buffers.set(foldName(column.name), buffer);
      this.#inferredBuffers.add(buffer);
    }
    if (this.rules.fixed) this.#reorder(columns);
    this.#maxRows = Math.min(MAX_ROWS, Math.ceil(MAX_CELLS / this.#buffers.size));
    for (const field of this.#fields.values()) field.writer ??= this.#writerFor(field);
    this.needsColumns = this.awaitsColumns = false;
    this.#checkFull();
  }

  /** The declared columns with neither a field nor a value in the origin's rows so far. */
  unmatchedColumns(): DeclaredColumn[] {
    const unfilled = this.hasRowsOfOrigin ? this.#stillUnfilled() : [];
    if (unfilled.length === 0) return [];
    const bound = new Set(Array.from(this.#fields.values(), ({ writer }) => writer?.buffer));
    // A path is bound as soon as its first key is met, whatever lies below that.
    const isPath = ({ from = [] }: DeclaredColumn): boolean =>
      typeof from === 'string' ? from.includes('.') : from.length > 1;
    return unfilled.filter((column) => isPath(column) || !bound.has(this.#declaredBuffers.get(column)));
  }

  hasColumn(name: string): boolean {
    return this.#buffers.has(foldName(columnNameOf(name)));
  }

  inferredTypeOf(name: string): TypeName | undefined {
    const buffer = this.#buffers.get(foldName(columnNameOf(name)));
    return this.#isInferred(buffer) ? buffer?.column.type : undefined;
  }

  spellingOf(name: string): string | undefined {
    return this.#buffers.get(foldName(name))?.column.name;
  }

  field(name: string, hint?: FieldHint): FieldWriter {
    const known = this.#fields.get(name);
    if (known) return known;
    const field = new Field(this, name, hint);
    field.writer = this.#writerFor(field);
    // Keys that never repeat must not fill the memory.
    if (this.#fields.size < 2 * MAX_COLUMNS) this.#fields.set(name, field);
    return field;
  }

  onMismatch(field: Field, kind: ValueKind, value: Buffer): void {
    const buffer = field.writer?.buffer;
    const mismatched = buffer && !buffer.has(this.rowCount) ? buffer.column : undefined;
    const mayBeUndecided = !buffer && !this.rules.declared && this.rules.onTypeChange === 'widen';
    if ((mismatched || mayBeUndecided) && isNullWord(this.rules, kind, value)) return;
    if (mayBeUndecided && isBlank(kind, value)) return;
    if (mismatched && this.#outgrows(field, kind, value)) return;
    if (!buffer && !this.rules.declared && isUsableName(field.name) && this.mayGrow(field.name)) {
      this.#hasNewField = true;
    } else if (mismatched && (!this.#isInferred(buffer) || this.rules.strict)) {
      this.#failure ??= withAdvice(
        describeTypeMismatch(kind, value, mismatched),
        this.adviser.adviceFor(field, kind, value),
      );
    } else if (this.rules.strict) {
      const fault = buffer ? 'comes twice' : 'is not in the schema';
      this.#failure ??= `the field ${JSON.stringify(field.name.slice(0, 80))} ${fault}, and the pipeline is strict`;
    } else {
      this.rescue(field.name, valueAsJson(kind, value));
      if (mismatched ? this.mayWiden(mismatched.name) : !buffer && this.rules.declared)
        this.adviser.suggestColumn(field, kind, value);
      if (mismatched) this.adviser.adviseOnRescued(field, kind, value);
    }
  }

  rescue(field: string, json: string): void {
    this.#rescuedInRow ??= new RescuedValues();
    this.#rescuedInRow.add(field, json);
  }

  fail(reason: string): void {
    this.#failure = reason;
    this.#hasNewField = false;
  }

  dropRecord(): void {
    for (const buffer of this.#buffers.values()) buffer.truncate(this.#firstRow);
    this.#lineage.truncate(this.#firstRow);
    this.rowCount = this.#firstRow;
    this.#failure = undefined;
    this.#hasNewField = false;
    this.#rescuedInRow = undefined;
    this.#rescuedInRecord = this.#outgrownInRecord = undefined;
  }

  /** Gives up the current record, also if it was waiting for columns. */
  abandonRecord(): void {
    this.dropRecord();
    this.needsColumns = false;
    this.#checkFull();
  }

  endRecord(offset: number, line: number, bytes: Buffer, start: number, end: number): void {
    this.endRow(offset);
    this.settleRecord(offset, line, bytes, start, end);
  }

  writeRun(run: RecordRun): number {
    if (this.awaitsColumns) return 0;
    const firstRow = this.rowCount;
    const { bounds } = run;
    let count = Math.min(run.count, this.#maxRows - firstRow);
    for (const [index, { writer }] of (run.fields as Field[]).entries()) {
      // A column that another field has filled, by a name in another case, can take no more.
      count = run.fill(index, writer && writer.buffer.length <= firstRow ? writer : undefined, firstRow, count);
    }
    for (const buffer of this.#required) {
      for (let record = 0; record < count; record++) if (!buffer.has(firstRow + record)) count = record;
    }
    for (let record = 0; record < count; record++) {
      this.#lineage.set(firstRow + record, this.#origin, run.offsetOf(record), undefined);
    }
    this.#firstRow = firstRow + count;
    this.dropRecord();
    this.#tally.read += count;
    this.#tally.rows += count;
    this.#inputBytes += bounds[2 * count] - bounds[0];
    this.#checkFull();
    return count;
  }

  /** Ends one of a record's rows. Only `process` makes a record give none, or several. */
  endRow(offset: number): void {
    if (this.awaitsColumns && this.#failure === undefined) this.#hasNewField = true;
    for (let i = 0; i < this.#required.length; i++) {
      const buffer = this.#required[i];
      if (!buffer.has(this.rowCount)) this.#failure ??= `a value is required (column ${buffer.column.name})`;
    }
    const rescued = this.#rescuedInRow;
    this.#lineage.set(this.rowCount++, this.#origin, offset, rescued?.toBytes());
    if (!rescued) return;
    this.#rescuedInRecord ??= [];
    for (const field of rescued.fields) this.#rescuedInRecord.push(field);
    this.#rescuedInRow = undefined;
  }

  /** Keeps all of a record's rows, or none. */
  settleRecord(offset: number, line: number, bytes: Buffer, start: number, end: number): void {
    const reason = this.#failure;
    if (this.#hasNewField) {
      this.dropRecord();
      this.needsColumns = true;
    } else if (reason !== undefined) {
      this.dropRecord();
      this.reject({ origin: this.#origin, offset, line, reason, raw: Buffer.from(bytes.subarray(start, end)) });
    } else {
      this.#tally.read++;
      this.#tally.rows += this.rowCount - this.#firstRow;
      if (this.rowCount === this.#firstRow) this.#tally.filtered++;
      if (this.#rescuedInRecord) this.#countRescued(this.#rescuedInRecord);
      if (this.#outgrownInRecord) for (const value of this.#outgrownInRecord.splice(0)) this.onOutgrown?.(value);
      this.#firstRow = this.rowCount;
      this.#inputBytes += end - start;
    }
    this.#checkFull();
  }

  reject(reject: Reject): void {
    this.#rejects.push(reject);
    this.#tally.read++;
    this.#tally.rejected++;
    this.#inputBytes += reject.raw.length + REJECT_OVERHEAD_BYTES;
    this.#checkFull();
  }

  /** A view of the rows so far. */
  peek(): Tablet {
    const { rowCount } = this;
    const vectors = Array.from(this.#buffers.values(), (buffer) => buffer.vector(rowCount));
    return { rowCount, columns: [...vectors, ...this.#lineage.vectors(rowCount)] };
  }

  /** A view of everything so far, valid until `clear`. */
  result(): TabletResult {
    const tallies = this.#tallies.filter((tally) => tally.read > 0);
    return { tablet: this.peek(), rejects: this.#rejects, tallies, rescuedFields: [...this.#rescuedFields] };
  }

  /** Hands over the rejects so far. */
  takeRejects(): Reject[] {
    return this.#rejects.splice(0);
  }

  clear(): void {
    if (this.#unfilled.length > 0) this.#unfilled = this.#stillUnfilled();
    for (const buffer of this.#buffers.values()) buffer.clear();
    this.#lineage.clear();
    this.#rowsCleared += this.rowCount;
    this.rowCount = this.#firstRow = this.#inputBytes = 0;
    this.#rejects = [];
    this.#rescuedFields = new Set();
    this.#tallies = [];
    if (this.#origin) this.#startTally();
    this.#checkFull();
  }

  /** Ends the use of this builder, and of its last tablet. */
  release(): void {
    this.#spares.keep(this.#buffers.values());
    this.#buffers = new Map();
  }

  #outgrows(field: Field, kind: ValueKind, value: Buffer): boolean {
    const { buffer } = field.writer as ColumnWriter;
    const wider = this.onOutgrown && this.#isInferred(buffer) && field.tryWider(kind, value);
    if (!wider || !this.mayWiden(buffer.column.name)) return false;
    // The cell counts as taken, so that a repeated key is still noticed.
    buffer.reserve(this.rowCount);
    buffer.confirm(this.rowCount);
    this.#outgrownInRecord ??= [];
    this.#outgrownInRecord.push(wider);
    return true;
  }

  #stillUnfilled(): DeclaredColumn[] {
    const firstRow = Math.max(0, this.#rowsBeforeOrigin - this.#rowsCleared);
    return this.#unfilled.filter((column) => (this.#declaredBuffers.get(column)?.length ?? 0) <= firstRow);
  }

  #writerFor({ name, hint }: Field): ColumnWriter | undefined {
    const buffer = this.#buffers.get(foldName(columnNameOf(name)));
    return buffer && new ColumnWriter(buffer, this.#isInferred(buffer), hint);
  }

  #isInferred(buffer: ColumnBuffer | undefined): boolean {
    return buffer !== undefined && this.#inferredBuffers.has(buffer);
  }

  /** Gives the fixed columns their places among the inferred ones. */
  #reorder(first: readonly Column[]): void {
    const names = [...first.map(({ name }) => foldName(name)), ...this.#buffers.keys()];
    this.#buffers = new Map(names.map((name) => [name, this.#buffers.get(name) as ColumnBuffer]));
  }

  #startTally(): void {
    this.#tally = { member: this.#origin.member, read: 0, rejected: 0, filtered: 0, rows: 0, rescued: 0 };
    this.#tallies.push(this.#tally);
  }

  #countRescued(fields: readonly string[]): void {
    this.#tally.rescued += fields.length;
    for (const field of fields) {
      if (this.#rescuedFields.size < MAX_RESCUED_FIELDS) this.#rescuedFields.add(field.slice(0, 80));
    }
    this.#rescuedInRecord = undefined;
  }

  #checkFull(): void {
    this.isFull = this.needsColumns || this.rowCount >= this.#maxRows || this.#inputBytes >= MAX_INPUT_BYTES;
  }
}
