import type { ColumnBuffer } from '../columns/column-buffer.ts';
import { type Column, columnNameOf, isUsableName, type SchemaRules } from '../columns/schema.ts';
import type { Origin } from '../contracts/emitter.ts';
import { BINARY, NESTED, TEXT, type ValueKind } from '../contracts/rows.ts';
import { adviceForValue, isNumeric } from './advice/number-advice.ts';
import type { Field } from './field.ts';
import { showValue } from './type-mismatch.ts';

/** How many of an origin's rescued values are examined for advice. */
const MAX_TRIES = 100;

/** Says which option or column would take a value that does not fit. */
export class ValueAdviser {
  /** Takes the first advice on a value that an origin had rescued. */
  onAdvice: ((message: string) => void) | undefined;
  /** Takes the column that would have held a rescued value, if declaring one would help. */
  onRescue: ((column: Column) => void) | undefined;
  readonly #rules: SchemaRules;
  readonly #inferredBuffers: ReadonlySet<ColumnBuffer>;
  #origin!: Origin;
  #tries = 0;

  constructor(rules: SchemaRules, inferredBuffers: ReadonlySet<ColumnBuffer>) {
    this.#rules = rules;
    this.#inferredBuffers = inferredBuffers;
  }

  setOrigin(origin: Origin): void {
    this.#origin = origin;
    this.#tries = 0;
  }

  suggestColumn(field: Field, kind: ValueKind, value: Buffer): void {
    if (!this.onRescue || field.needsText || kind === BINARY || !isUsableName(field.name)) return;
    const wider = field.tryWider(kind, value)?.column;
    field.needsText = !wider;
    const type = !field.writer && kind === NESTED ? 'json' : 'string';
    this.onRescue(wider ?? { name: columnNameOf(field.name), type });
  }

  adviceFor({ writer, hint }: Field, kind: ValueKind, value: Buffer): string | undefined {
    if (!writer || !isNumeric(writer.buffer.column.type)) return undefined;
    const { column } = writer.buffer;
    // An inferred float has had fractions, which the advice must not make unreadable.
    const hasFractions = this.#inferredBuffers.has(writer.buffer) && column.type === 'float64' && kind === TEXT;
    const known = hasFractions ? ({ ...column, decimalSeparator: hint?.hasDecimalComma ? ',' : '.' } as const) : column;
    return adviceForValue(kind, value, known, { rules: this.#rules, format: this.#origin.layout.format });
  }

  adviseOnRescued(field: Field, kind: ValueKind, value: Buffer): void {
    const advice = this.onAdvice && this.#tries++ < MAX_TRIES && this.adviceFor(field, kind, value);
    if (!advice) return;
    this.#tries = MAX_TRIES;
    const name = JSON.stringify(field.name.slice(0, 80));
    this.onAdvice?.(
      `values such as ${showValue(kind, value)} do not fit column ${name}, and go to _rescued. ${advice}`,
    );
  }
}
