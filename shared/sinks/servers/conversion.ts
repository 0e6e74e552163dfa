import { memberAsJson, parseJson } from '../../codecs/json/exact.ts';
import { ColumnBuffer } from '../../columns/column-buffer.ts';
import { bytesAt, valueAt } from '../../columns/row.ts';
import { columnNameOf, foldName, isRespelt, type TypeName } from '../../columns/schema.ts';
import { type ColumnVector, isNullAt, type Tablet } from '../../columns/tablet.ts';
import { TEXT } from '../../contracts/rows.ts';
import { ColumnWriter } from '../../typing/column-writer.ts';
import { showValue } from '../../typing/type-mismatch.ts';

// Inference cannot see an existing table, and a commit keeps its types. So a column that the table cannot take as it
// is gets parsed again, from its values' text.

/** `number` is text that holds a number, for a column with more digits than a decimal has. */
export type ParsedType = TypeName | 'number';

export interface ColumnConversion {
  /** With none, the column is left out, and a row that has a value in it is refused. */
  readonly to?: ParsedType;
  /** Follows the value in a refused row's reason. */
  readonly problem: string;
}

/** By the name of the commit's column. */
export type Conversions = ReadonlyMap<string, ColumnConversion>;

const NUMBER = /^[ \t]*([+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,4})?[ \t]*)?$/i;
const DECIMAL_COMMA = /^\s*[+-]?[\d.]+,\d+\s*$/;
/** Beside decimal commas, 1.234 may be a thousand and more. */
const THOUSANDS = /^\s*[+-]?\d{1,3}\.\d{3}\s*$/;
const MIDNIGHT = 'T00:00:00.000000Z';

export const vectorType = (type: ParsedType): TypeName => (type === 'number' ? 'string' : type);

/** The tablet with its columns converted, and the reasons of the rows in which a value that `isUsed` does not fit. */
export function convertTablet(
  tablet: Tablet,
  conversions: Conversions,
  isUsed: (row: number, column: string) => boolean = () => true,
): { tablet: Tablet; refused: Map<number, string> } {
  const refused = new Map<number, string>();
  if (conversions.size === 0) return { tablet, refused };
  const { rowCount } = tablet;
  const rescued = rescuedValues(tablet);
  const columns = tablet.columns.flatMap((vector) => {
    const { to, problem } = conversions.get(vector.name) ?? {};
    if (problem === undefined) return [vector];
    const fix = isRespelt(vector.type, to) ? '; to keep its spelling, declare it as string in the schema' : '';
    const refuse = (row: number, text: string): void => {
      if (refused.has(row) || !isUsed(row, vector.name)) return;
      refused.set(row, `${showValue(TEXT, Buffer.from(text))} ${problem}${fix}`);
    };
    if (to) return [parsed(vector, to, rowCount, rescued.get(foldName(vector.name)), refuse)];
    for (let row = 0; vector.nullCount < rowCount && row < rowCount; row++) {
      if (!isNullAt(vector, row)) refuse(row, textAt(vector, row));
    }
    return [];
  });
  return { tablet: { rowCount, columns }, refused };
}

/** A rescued value, which the inferred type could not hold, is taken if it parses. Either way it stays in `_rescued`. */
function parsed(
  vector: ColumnVector,
  to: ParsedType,
  rowCount: number,
  rescued: ReadonlyMap<number, string> | undefined,
  refuse: (row: number, text: string) => void,
): ColumnVector {
  const parser = new Parser(vector.name, to);
  const texts = Array.from({ length: rowCount }, (_, row) => {
    if (!isNullAt(vector, row)) return textAt(vector, row);
    const json = rescued?.get(row);
    return json === undefined || to === 'json' ? json : unquoted(json);
  });
  const isLossy = vector.type === 'binary' || isRespelt(vector.type, to);
  const hasDecimalComma = to !== 'string' && texts.some((text) => text && DECIMAL_COMMA.test(text));
  for (const [row, text] of texts.entries()) {
    if (text === undefined) continue;
    const isRescued = isNullAt(vector, row);
    // A float column rescues such a number only from a file with decimal commas.
    const isAmbiguous = (vector.type === 'float64' ? isRescued : hasDecimalComma) && THOUSANDS.test(text);
    const fits = !isAmbiguous && (isRescued || !isLossy) && parser.write(row, text);
    if (!fits && !isRescued) refuse(row, text);
  }
  return parser.buffer.vector(rowCount);
}

/** Reads text as a declared column would, except that it rounds no float and takes no text for base64. */
class Parser {
  readonly buffer: ColumnBuffer;
  readonly #writer: ColumnWriter;
  readonly #isNumber: boolean;

  constructor(name: string, type: ParsedType) {
    this.buffer = new ColumnBuffer({ name, type: vectorType(type) });
    this.#writer = new ColumnWriter(this.buffer, type === 'float64' || type === 'binary');
    this.#isNumber = type === 'number';
  }

  /** Says whether it fitted. A blank is a null, except in text. */
  write(row: number, text: string): boolean {
    if (this.#isNumber && !NUMBER.test(text)) return false;
    if (this.#isNumber && text.trim() === '') return true;
    const bytes = Buffer.from(text);
    return this.#writer.write(row, TEXT, bytes, 0, bytes.length);
  }
}

/** The text's value in a column of this type, as `valueAt` gives it. Undefined if it does not fit. */
export function parseValue(type: TypeName, text: string): unknown {
  const parser = new Parser('value', type);
  return parser.write(0, text) ? valueAt(parser.buffer.vector(1), 0) : undefined;
}

export const unquoted = (json: string): string => (json.startsWith('"') ? JSON.parse(json) : json);

function textAt(vector: ColumnVector, row: number): string {
  if (vector.type === 'json') return unquoted(bytesAt(vector, row).toString());
  const text = String(valueAt(vector, row));
  return vector.type === 'timestamp' ? text.replace(MIDNIGHT, '') : text;
}

/** As JSON, by the folded name of the field's column and then by row. */
export function rescuedValues({ rowCount, columns }: Tablet): Map<string, Map<number, string>> {
  const byField = new Map<string, Map<number, string>>();
  const vector = columns.find(({ name }) => name === '_rescued');
  for (let row = 0; vector && vector.nullCount < rowCount && row < rowCount; row++) {
    if (isNullAt(vector, row)) continue;
    const values = parseJson(bytesAt(vector, row).toString()) as object;
    for (const field of Object.keys(values)) {
      const name = foldName(columnNameOf(field));
      const rows = byField.get(name) ?? new Map<number, string>();
      if (!rows.has(row)) byField.set(name, rows.set(row, memberAsJson(values, field)));
    }
  }
  return byField;
}
