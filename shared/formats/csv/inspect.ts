import { isUtf8 } from 'node:buffer';
import { COMMA, POINT } from '../../base/ascii.ts';
import { InputError } from '../../base/errors.ts';
import { HEAD_BYTES, MAX_COLUMNS } from '../../base/limits.ts';
import type { Inspection, ReadOptions } from '../../contracts/format.ts';
import type { FieldWriter } from '../../contracts/rows.ts';
import { skipsRepeats } from '../table/header.ts';
import { caseVariants, columnNames, declaredFields, namesInOrder, repeatsIn } from '../table/names.ts';
import { commonestWidth } from '../table/rows.ts';
import { describeInvalidText, type TextHead } from '../text/encoding.ts';
import type { CsvOptions } from './index.ts';
import type { CsvDialect, CsvLayout } from './layout.ts';
import { splitterFor } from './lexing-splitter.ts';
import { noticesOf } from './notices.ts';
import type { SampleRow } from './sample.ts';
import { findTable, type Table } from './table.ts';

const MAX_NUMBER_BYTES = 64;
const WITH_COMMA = /^\s*[-+]?\d+,\d+(e[-+]?\d+)?\s*$/i;
const WITH_THOUSANDS = /^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$/;
const WITH_POINT_THOUSANDS = /^\s*[-+]?[1-9]\d{0,2}(\.\d{3})+\s*$/;

export function inspectCsv(head: TextHead, given: CsvOptions, reading: ReadOptions): Inspection<CsvLayout> {
  const options = given.dialect ? { ...given, header: given.header ?? declaredFields(reading.rules) ?? false } : given;
  const table = findTable(head, options, reading);
  const { header, nullWords } = options;
  const { rows, hasHeader, dialect, irregularity } = table;
  const [first] = rows;
  if (!head.isWhole && table.start.offset === head.chunk.length) {
    throw new InputError(`skipLines passes the first ${HEAD_BYTES} bytes, where the table must start`);
  }
  if (typeof header !== 'object') checkFirstRow(head, first, hasHeader);
  const names = typeof header === 'object' ? header.map((name) => name.trim()) : namesOf(table, reading);
  const columns = reading.isLegacy ? namesInOrder(names) : columnNames(names);
  const variants = reading.isLegacy ? [] : caseVariants(names);
  const start = first && hasHeader ? first.end : table.titleRows > 0 ? first.start : table.start;
  const hasTrailingDelimiter = irregularity === 'rowsEndInDelimiter' || irregularity === 'headerEndsInDelimiter';
  const decimalCommas = options.decimalComma
    ? [...columns.keys()]
    : options.decimalComma === undefined &&
      findDecimalCommas(head, dialect, start.offset, columns.length, hasTrailingDelimiter, reading);
  const layout: CsvLayout = {
    format: 'csv',
    ...head.decoding,
    firstOffset: start.offset,
    ...dialect,
    columns,
    nullWords: nullWords?.length ? nullWords : undefined,
    decimalCommas: decimalCommas && decimalCommas.length > 0 ? decimalCommas : undefined,
    hasTrailingDelimiter: hasTrailingDelimiter || undefined,
    headerLine: reading.isLegacy ? undefined : headerLineOf(head, table),
    caseVariants: variants.length > 0 ? variants.map((set) => set.map((column) => [column, names[column]])) : undefined,
    repeats: reading.isLegacy ? undefined : repeatsIn(names, columns),
    footerLines: options.skipFooter,
  };
  // Without its undefined members, the layout is the same before and after it is stored.
  return { layout: JSON.parse(JSON.stringify(layout)), start, notices: noticesOf(head, table, layout, options) };
}

function namesOf({ rows, hasHeader, irregularity }: Table, { isLegacy }: ReadOptions): readonly string[] {
  const [first] = rows;
  if (!first) return [];
  if (!hasHeader) return new Array<string>(isLegacy ? first.width : usualWidth(rows)).fill('');
  if (irregularity === 'rowNames') return ['row_name', ...first.cells];
  return irregularity === 'headerEndsInDelimiter' ? first.cells.slice(0, -1) : first.cells;
}

/** That of most rows, so that an odd first row is rejected rather than all the others. */
function usualWidth(rows: readonly SampleRow[]): number {
  const width = commonestWidth(rows);
  return 2 * rows.filter((row) => row.width === width).length > rows.length ? width : rows[0].width;
}

function headerLineOf({ chunk }: TextHead, { rows, hasHeader }: Table): string | undefined {
  if (!hasHeader || !skipsRepeats(rows)) return undefined;
  return chunk.bytes.toString('utf8', rows[0].start.offset, rows[0].end.offset).replace(/\r?\n?$/, '');
}

function checkFirstRow({ chunk, isWhole, decoding }: TextHead, row: SampleRow | undefined, isHeader: boolean): void {
  if (row && row.width > MAX_COLUMNS) {
    throw new InputError(`line ${row.start.line} has over ${MAX_COLUMNS} columns, which is the limit`);
  }
  if (!isWhole && (row?.end.offset ?? chunk.length) === chunk.length) {
    throw new InputError(`no row ends within the first ${HEAD_BYTES} bytes; set header to a list of the column names`);
  }
  if (row?.hasOpenQuote) {
    throw new InputError(`the first row, on line ${row.start.line}, has a quoted field that is never properly closed`);
  }
  if (row && isHeader && !isUtf8(chunk.bytes.subarray(row.start.offset, row.end.offset))) {
    throw new InputError(`the header on line ${row.start.line} ${describeInvalidText(decoding.encoding)}`);
  }
}

/**
 * The columns with a value that only a decimal comma explains: `2,5`, but not `1,234`. Beside those, also the columns
 * in which every point may separate thousands, so that `1.200` is not taken for 1.2.
 */
function findDecimalCommas(
  { chunk, isWhole }: TextHead,
  dialect: CsvDialect,
  from: number,
  width: number,
  mayBeWider: boolean,
  { isLegacy }: ReadOptions,
): number[] {
  if (dialect.delimiter === ',' || dialect.dump || !chunk.bytes.includes(COMMA, from)) return [];
  const splitter = splitterFor(chunk, dialect, width);
  const [found, grouped, withPoint] = [new Set<number>(), new Set<number>(), new Set<number>()];
  let column = 0;
  const writer: FieldWriter = {
    write(_kind, bytes, start, end) {
      if (end - start > MAX_NUMBER_BYTES) return;
      let at = start;
      while (at < end && bytes[at] !== COMMA && bytes[at] !== POINT) at++;
      if (at === end || (bytes[at] === POINT && withPoint.has(column))) return;
      const text = bytes.toString('latin1', start, end);
      if (bytes[at] === POINT) (WITH_POINT_THOUSANDS.test(text) ? grouped : withPoint).add(column);
      else if (WITH_COMMA.test(text) && !WITH_THOUSANDS.test(text)) found.add(column);
    },
  };
  for (let index = from; index < chunk.length; ) {
    index = chunk.pastLineEnd(splitter.split(index));
    const fits = splitter.count === width || (mayBeWider && splitter.count === width + 1);
    if (!fits || splitter.hasOpenQuote || (index === chunk.length && !isWhole)) continue;
    for (column = 0; column < width; column++) if (!found.has(column)) splitter.write(column, writer);
  }
  const columns = found.size === 0 || isLegacy ? found : found.union(grouped.difference(withPoint));
  return [...columns].sort((a, b) => a - b);
}
