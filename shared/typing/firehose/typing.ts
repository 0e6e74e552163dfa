import { isInputError } from '../../base/errors.ts';
import { MAX_COLUMNS, MAX_SPARSE_COLUMNS } from '../../base/limits.ts';
import { type Column, columnNameOf, type DeclaredColumn, foldName, type InferredColumn } from '../../columns/schema.ts';
import type { Origin } from '../../contracts/emitter.ts';
import type { RowWriter } from '../../contracts/rows.ts';
import type { ColumnCatalog } from '../catalog.ts';
import { NO_REQUIREMENTS, type SinkRequirements } from '../requirements.ts';
import type { SampledTypes } from '../sampled-types.ts';
import type { TabletBuilder } from '../tablet-builder.ts';

/** Once this many of a piece's fields got no column, the catalog is not asked again until the next piece. */
const MAX_REFUSED_FIELDS = 10;

/** Routes records from a deserializer to the tablet, and grows an inferred schema when needed. */
export interface Typing {
  readonly rows: RowWriter;
  /** The last record was left out, and must be read again after `addColumns`. */
  readonly needsColumns: boolean;
  /** What looks like a mistake in `process`, by the records so far. */
  readonly warnings?: readonly string[];
  /** This and `addColumns` throw an `InputError` if the origin's first columns do not suit the sinks. */
  begin(origin: Origin): Promise<void>;
  beginPiece(): void;
  /** The declared columns that none of the origin's fields has matched so far. */
  unmatchedColumns(): DeclaredColumn[];
  /** `inferAhead` gives the columns of that record and the ones after it. */
  addColumns(inferAhead: (isLate: boolean) => readonly InferredColumn[]): Promise<void>;
}

export interface TypingOptions {
  readonly catalog: ColumnCatalog;
  readonly requirements?: SinkRequirements;
  /** The columns of the rest of the piece, also those that hold only nulls. */
  readonly sample?: () => Promise<readonly InferredColumn[]>;
  readonly sampled?: () => SampledTypes;
  readonly notice: (message: string) => void;
  /** As in `TabletBuilder`. Called only under `widen`. */
  readonly onOutgrown?: TabletBuilder['onOutgrown'];
  readonly onRescue?: TabletBuilder['adviser']['onRescue'];
}

/** Writes records straight to the builder, for a pipeline without `process`. */
export class DirectTyping implements Typing {
  readonly rows: TabletBuilder;
  /** The folded names of the origin's sparse columns. */
  readonly sparse = new Set<string>();
  readonly #options: TypingOptions;
  readonly #requirements: SinkRequirements;
  /** The folded names of the piece's fields that got no column. */
  readonly #refused = new Set<string>();
  #isFrozen = false;
  /** The origin has too many sparse keys, so its later ones get no column either. */
  #isMap = false;
  #hasSentNotice = false;
  /** The origin's head gave its first columns. */
  #hasHead = false;

  constructor(builder: TabletBuilder, options: TypingOptions) {
    this.rows = builder;
    this.#options = options;
    this.#requirements = options.requirements ?? NO_REQUIREMENTS;
    builder.mayGrow = (field) => !this.#isFrozen && !this.#refused.has(foldName(columnNameOf(field)));
    // A sink finds a row by these columns, so a cast would move it or merge it with another.
    builder.mayWiden = (column) => !this.#requirements.isRequired(column);
    builder.onOutgrown = builder.rules.onTypeChange === 'widen' ? options.onOutgrown : undefined;
    builder.adviser.onRescue = options.onRescue;
    builder.adviser.onAdvice = options.notice;
    builder.awaitsColumns = this.#requirements.missing(builder.columns).length > 0;
  }

  get needsColumns(): boolean {
    return this.rows.needsColumns;
  }

  async begin(origin: Origin, columns = origin.columns): Promise<void> {
    this.rows.setOrigin(origin);
    this.sparse.clear();
    this.#isMap = this.#hasSentNotice = false;
    this.#hasHead = columns.length > 0;
    const decided = this.#decided(columns);
    if (!decided.every(({ name }) => this.rows.hasColumn(name))) await this.#addToCatalog(decided, true);
  }

  unmatchedColumns(): DeclaredColumn[] {
    return this.rows.unmatchedColumns();
  }

  beginPiece(): void {
    this.#refused.clear();
    this.#isFrozen = false;
  }

  /** A batch can start anywhere in its object, so even its first record may be known to be `pastHead`. */
  async addColumns(propose: (isLate: boolean) => readonly InferredColumn[], pastHead = this.#hasHead): Promise<void> {
    const isLate = pastHead || this.rows.hasRowsOfOrigin;
    const settled = (): number => this.rows.columns.length + this.#refused.size;
    const before = settled();
    await this.#addToCatalog(this.#decided(propose(isLate)), !isLate);
    this.#isFrozen = settled() === before || this.#refused.size >= MAX_REFUSED_FIELDS;
  }

  /** Under `widen`, a column waits for its first value, unless a sink needs it. */
  #decided(columns: readonly InferredColumn[]): readonly InferredColumn[] {
    if (this.rows.rules.onTypeChange !== 'widen') return columns;
    return columns.filter(({ name, isEmpty }) => !isEmpty || this.#requirements.isRequired(name));
  }

  async #addToCatalog(proposed: readonly InferredColumn[], isFirst: boolean): Promise<void> {
    const wanted = this.#isMap ? proposed.filter(({ isSparse }) => !isSparse) : proposed;
    this.rows.addColumns(await this.#ask(this.#withSampledTypes(wanted), isFirst));
    if (isFirst) for (const message of this.#requirements.awaited(this.rows.columns)) this.#options.notice(message);
    for (const { name, isSparse } of proposed)
      if (isSparse && this.rows.hasColumn(name)) this.sparse.add(foldName(name));
    const refused = proposed.filter(({ name }) => !this.rows.hasColumn(name));
    for (const { name } of refused) this.#refused.add(foldName(name));
    const [first] = refused;
    if (!first) return;
    // Neither a sink's limit nor a name explains it, so there were too many sparse keys.
    const hasRoom = this.rows.columns.length < this.#maxColumns;
    this.#isMap ||= hasRoom && refused.some((column) => column.isSparse && !this.#conflictOf(column));
    if (!this.#hasSentNotice) this.#options.notice(this.#describe(first));
    this.#hasSentNotice = true;
  }

  #withSampledTypes(columns: readonly InferredColumn[]): readonly InferredColumn[] {
    const sampled = this.#options.sampled?.();
    if (!sampled) return columns;
    return columns.map((column) =>
      this.rows.hasColumn(column.name) ? column : sampled.retype(column, this.#requirements),
    );
  }

  async #ask(proposed: readonly InferredColumn[], isFirst: boolean): Promise<readonly Column[]> {
    const { catalog, sample } = this.#options;
    const { fixed, onTypeChange } = this.rows.rules;
    const admission = { requirements: this.#requirements, isFirst, fixed, widens: onTypeChange === 'widen' };
    try {
      return await catalog.addIfAbsent(proposed, admission);
    } catch (error) {
      if (!isInputError(error) || !sample || this.#requirements.missing(proposed).length === 0) throw error;
      // A required column may have only nulls so far, or its first value further on.
      const columns = new Map(proposed.map((column) => [foldName(column.name), column]));
      for (const column of await sample()) {
        const name = foldName(column.name);
        if (this.#requirements.isRequired(name) && !columns.has(name)) columns.set(name, column);
      }
      return catalog.addIfAbsent([...columns.values()], admission);
    }
  }

  get #maxColumns(): number {
    return Math.min(MAX_COLUMNS, this.#requirements.maxColumns);
  }

  #conflictOf(column: Column): string | undefined {
    return this.#requirements.conflicts([column])[0];
  }

  #describe(column: InferredColumn): string {
    const limit = this.#isMap
      ? `at most ${MAX_SPARSE_COLUMNS} columns are inferred from keys that few records have`
      : `the schema holds at most ${this.#maxColumns} columns`;
    const cause = this.#conflictOf(column) ?? `${limit}; declare a schema to choose the columns`;
    return `fields such as ${JSON.stringify(column.name.slice(0, 80))} get no column, so their values are kept in _rescued: ${cause}`;
  }
}

/** Passes on only the records that `keeps` accepts. */
export function filtered(rows: RowWriter, keeps: (offset: number) => boolean): RowWriter {
  return {
    get isFull() {
      return rows.isFull;
    },
    field: (name, hint) => rows.field(name, hint),
    fail: (reason) => rows.fail(reason),
    dropRecord: () => rows.dropRecord(),
    endRecord: (offset, ...rest) => (keeps(offset) ? rows.endRecord(offset, ...rest) : rows.dropRecord()),
  };
}
