import { describe, expect, test } from 'vitest';
import { MAX_COLUMNS, MiB } from '../../../shared/base/limits.ts';
import { csv } from '../../../shared/formats/csv/index.ts';
import { inspect, read } from '../../support/formats.ts';

const VALVE = { sku: 7n, part: 'valve' };
const DUSE = { sku: 8n, part: 'Düse' };
const PARTS = [VALVE, DUSE];
const rowsOf = async (text, options) => (await read(csv(options), text)).rows;
const linesOf = ({ rejects }) => rejects.map((reject) => reject.line);

describe('a file as it is really saved gives the rows of a clean one', () => {
  test.each([
    ['clean', 'sku,part\n7,valve\n8,Düse\n'],
    ['byte-order mark', '\ufeffsku,part\n7,valve\n8,Düse\n'],
    ['mark before a quote', '\ufeff"sku","part"\n"7","valve"\n"8","Düse"'],
    ['CRLF', 'sku,part\r\n7,valve\r\n8,Düse\r\n'],
    ['CR', 'sku,part\r7,valve\r8,Düse\r'],
    ['mixed line ends, and none at the end', 'sku,part\r7,valve\r\n\n8,Düse'],
    ['empty rows', '\nsku,part\n\n7,valve\n,\n,,,\n  \n8,Düse\n\n'],
    ['tabs', 'sku\tpart\n7\tvalve\n8\tDüse\n'],
    ['semicolons', 'sku;part\n7;valve\n8;Düse\n'],
    ['pipes', 'sku|part\n7|valve\n8|Düse\n'],
    ['sep=', 'sep=:\r\nsku:part\r\n7:valve\r\n8:Düse\r\n'],
    ['spaces around names', ' sku , part\n7,valve\n8,Düse\n'],
  ])('%s', async (_, text) => {
    expect(await read(csv(), text)).toMatchObject({ rows: PARTS, rejects: [], notices: [] });
  });

  test.each([
    ['one line', 'Stock list\nsku,part\n7,valve\n8,Düse\n', 2],
    ['several lines', 'Stock list\nWeek 9\n\nsku,part\n7,valve\n8,Düse\n', 4],
    ['padded by a spreadsheet', 'Stock list,\n,\nsku,part\n7,valve\n8,Düse\n', 3],
    ['holding another delimiter', 'Stock list, week 9\nsku;part\n7;valve\n8;Düse\n', 2],
  ])('a title is skipped with a notice: %s', async (_, text, line) => {
    const { rows, notices } = await read(csv(), text);
    expect(rows).toEqual(PARTS);
    expect(notices).toEqual([expect.stringMatching(`title .*Stock list.* line ${line}`)]);
  });

  test('a header of two rows gets a notice, whose advice fixes it', async () => {
    const text = 'Stock,Details,\nsku,part,count\n7,valve,1\n8,cap,2\n';
    expect((await read(csv(), text)).notices).toEqual([expect.stringMatching(/^line 2 .* skipLines to 1$/)]);
    expect(await read(csv({ skipLines: 1 }), text)).toMatchObject({ rows: [{ sku: 7n }, { sku: 8n }], notices: [] });
  });

  test.each(['', '\n\n', '\ufeff', 'sku,part', 'sku,part\n'])('%j has no rows', async (text) => {
    expect(await read(csv(), text)).toMatchObject({ rows: [], rejects: [] });
  });
});

describe('fields', () => {
  test('an empty field is null, a quoted one is the empty string, and words are only words', async () => {
    const rows = await rowsOf('sku,part\n1,\n2,""\n3,NULL\n');
    expect(rows.map((row) => row.part)).toEqual([null, '', 'NULL']);
  });

  test('null words count only when unquoted', async () => {
    const rows = await rowsOf('sku,part\n\\N,NULL\n2,"NULL"\n3,NULLS\n', { nullWords: ['NULL', '\\N'] });
    expect(rows.map(Object.values)).toEqual([
      [null, null],
      [2n, 'NULL'],
      [3n, 'NULLS'],
    ]);
  });

  test('quoted fields hold delimiters, quotes and line ends, and a stray quote is text', async () => {
    const rows = await rowsOf('sku,part\n1,"a,b"\n2,"say ""hi"""\n3,"up\r\ndown"\n4,3/4" bolt\n');
    expect(rows.map((row) => row.part)).toEqual(['a,b', 'say "hi"', 'up\r\ndown', '3/4" bolt']);
  });

  test('quote, escape and comment can be set', async () => {
    const text = "# it's a list\nsku,part\n1,'it\\'s, \\\\ C:\\d'\n#2,'gone\n3,\"x\n";
    const rows = await rowsOf(text, { quote: "'", escape: '\\', comment: '#' });
    expect(rows.map((row) => row.part)).toEqual(["it's, \\ C:\\d", '"x']);
    expect(await rowsOf('a\tb\n"x\t"y"\n', { quote: false })).toEqual([{ a: '"x', b: '"y"' }]);
  });

  test('leading zeros and all 64 bits survive', async () => {
    expect(await rowsOf('zip,n\n00812,9223372036854775807\n')).toEqual([{ zip: '00812', n: 2n ** 63n - 1n }]);
  });

  test('a comma is decimal only in a column that shows it, and only beside another delimiter', async () => {
    expect(await rowsOf('kg;units;note\n1,250;1,250;a,b\n0,5;2,000;3,5\n')).toEqual([
      { kg: 1.25, units: '1,250', note: 'a,b' },
      { kg: 0.5, units: '2,000', note: '3,5' },
    ]);
    expect(await rowsOf('id,kg\n1,"0,5"\n')).toEqual([{ id: 1n, kg: '0,5' }]);
    expect(await rowsOf('id,kg\n1,"1,250"\n', { decimalComma: true })).toEqual([{ id: 1n, kg: 1.25 }]);
    expect(await rowsOf('id;kg\n1;0,5\n', { decimalComma: false })).toEqual([{ id: 1n, kg: '0,5' }]);
  });

  test('beside decimal commas, a point is decimal only in a column that shows it', async () => {
    expect(await rowsOf('price;units;kg\n2,5;1.200;1.200\n7,25;3;0.250\n')).toEqual([
      { price: 2.5, units: '1.200', kg: 1.2 },
      { price: 7.25, units: '3', kg: 0.25 },
    ]);
    expect(await rowsOf('note;kg\na,b;1.200\n')).toEqual([{ note: 'a,b', kg: 1.2 }]);
  });
});

describe('the header', () => {
  test('blank and repeated names get names of their own, and never one that the file uses', async () => {
    const { layout } = await inspect(csv(), 'part,,Part,part_2,part,column_2\n');
    expect(layout.columns).toEqual(['part', 'column_2_2', 'Part_3', 'part_2', 'part_4', 'column_2']);
  });

  test('is matched to a schema in any case and order, and a field beyond it is rescued', async () => {
    const { rows } = await read(csv(), 'PART,bin,Sku\nvalve,b4,7\n', { schema: { sku: 'int64', part: 'string' } });
    expect(rows).toEqual([{ ...VALVE, _rescued: { bin: 'b4' } }]);
  });

  test('may be below a row of merged cells', async () => {
    const { layout, notices } = await inspect(csv(), 'Item,,,Stock,\nsku,part,size,in,out\n7,valve,M,1,2\n');
    expect(layout.columns).toEqual(['sku', 'part', 'size', 'in', 'out']);
    expect(notices).toEqual([expect.stringContaining('Item, Stock')]);
  });

  test('names a column that holds only nulls', async () => {
    expect((await read(csv(), 'sku,part\n7,\n')).types).toEqual({ sku: 'int64', part: 'string' });
  });

  test('can be absent, given, or below lines to skip', async () => {
    expect(await rowsOf('a,b\n', { header: false })).toEqual([{ column_1: 'a', column_2: 'b' }]);
    expect(await rowsOf('7,valve\n8,Düse\n', { header: ['sku', 'part'] })).toEqual(PARTS);
    expect(await rowsOf('made,by,"us\nsku,part\n7,valve\n8,Düse\n', { skipLines: 1 })).toEqual(PARTS);
  });

  test('a first row of data is not lost as a header, unless it is declared one', async () => {
    const { rows, notices } = await read(csv(), '7,valve\n8,Düse\n');
    expect(rows.map((row) => row.column_1)).toEqual([7n, 8n]);
    expect(notices).toEqual([expect.stringContaining('set header')]);
    expect(await rowsOf('7,valve\n8,Düse\n', { header: true })).toEqual([{ 7: 8n, valve: 'Düse' }]);
  });

  test.each(['site,2025,2026\nA,1,2', 'site,2026-01-01\nA,1', ',0,1,2\n0,0.5,1.5,2.5'])('%j has one', async (text) => {
    expect(await read(csv(), text)).toMatchObject({ rows: [{}], notices: [] });
  });

  test('is not taken for a title because the rows below are too wide', async () => {
    expect(linesOf(await read(csv(), 'sku,part\n7,valve,x\n8,Düse,y\n9,cap,z\n'))).toEqual([2, 3, 4]);
    expect(linesOf(await read(csv(), 'part\nvalve\ncap, red\nhose\n'))).toEqual([3]);
  });

  test.each([
    [Array.from({ length: MAX_COLUMNS + 1 }, (_, i) => `c${i}`).join(), /over 10000 columns/],
    [Buffer.from('größe,n\n1,2\n', 'latin1'), /header .* encoding/],
    ['"sku,part\n7,valve\n', /never properly closed/],
    ['x'.repeat(2 * MiB), /no row ends/],
  ])('that cannot be read fails the object (%#)', async (data, message) => {
    await expect(read(csv(), data)).rejects.toMatchObject({
      name: 'InputError',
      message: expect.stringMatching(message),
    });
  });
});

describe('rejects', () => {
  test('a ragged row gives both counts and its physical line', async () => {
    const { rows, rejects } = await read(csv(), 'sku,part\n1,"a\nb\r\nc"\n2\n3,x,y\n8,Düse\n');
    expect(rows).toHaveLength(2);
    expect(rejects).toMatchObject([
      { line: 5, offset: 20, reason: expect.stringMatching(/1 field, .* 2/), raw: Buffer.from('2') },
      { line: 6, reason: expect.stringMatching(/3 fields, .* 2/) },
    ]);
  });

  test.each([
    ['to the end', '1,"cap\n7,valve\n8,Düse\n'],
    ['to the next quoted field', '1,"cap\n7,"valve"\n8,Düse\n'],
    ['with text after the quote', '1,"cap" red "x\n7,valve\n8,Düse'],
  ])('a quote left open %s rejects its own line', async (_, body) => {
    const { rows, rejects } = await read(csv(), `sku,part\n${body}`);
    expect(rows).toEqual(PARTS);
    expect(rejects).toMatchObject([{ line: 2, reason: expect.stringContaining('quote') }]);
    expect(rejects[0].raw.toString()).toBe(body.split('\n')[0]);
  });

  test('an open quote rejects its own line even when the rest is too large to hold', async () => {
    const row = `7,${'v'.repeat(500)}\n`;
    const result = await read(csv(), `sku,part\n1,"cap\n${row.repeat(4000)}2\n`, { maxRecordBytes: 1000 });
    expect(result.rows).toHaveLength(4000);
    expect(linesOf(result)).toEqual([2, 4003]);
  });

  test('an oversize quoted field is one reject, and its lines do not become rows', async () => {
    const text = `sku,part\n7,valve\n1,"${'5,inner\n'.repeat(300_000)}"\n8,Düse\n2\n`;
    const result = await read(csv(), text, { maxRecordBytes: 2000 });
    expect(result.rows).toEqual(PARTS);
    expect(linesOf(result)).toEqual([3, 300_005]);
    expect(result.rejects[0].reason).toMatch(/2400004 bytes.*maxRecordBytes/);
  });

  test('with multiline off, a quote never reaches past its line', async () => {
    const result = await read(csv({ multiline: false }), 'sku,part\n1,"cap\n7,valve\n2,3",x\n8,Düse\n');
    expect(result.rows).toEqual(PARTS);
    expect(linesOf(result)).toEqual([2, 4]);
  });
});

test('wrong options are all reported', () => {
  const { problems } = csv({ delimiter: '', quote: '\n', header: [], skipLines: -1, nullWords: 'NA', sep: ';' });
  expect(problems.map((problem) => problem.split(' ')[0]).sort()).toEqual([
    'delimiter',
    'header',
    'nullWords',
    'quote',
    'sep',
    'skipLines',
  ]);
  expect(csv({ delimiter: '"' }).problems).toEqual([expect.stringContaining('differ')]);
  expect(csv({ delimiter: '\x01', escape: '"', comment: '#' }).problems).toEqual([]);
});
