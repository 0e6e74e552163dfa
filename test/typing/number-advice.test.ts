import { execFileSync } from 'node:child_process';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { withReadingFlags } from '../../cli/arguments/flags.ts';
import { readingOf } from '../../cli/job/reading-flags.ts';
import { Rig } from '../stages/support.ts';

const table = (values, name = 'n') => `k,${name}\n${values.map((value, i) => `r${i},"${value}"\n`).join('')}`;
const objects = (values) => values.map((n, i) => `${JSON.stringify({ k: `r${i}`, n })}\n`).join('');

async function load(options, ...texts) {
  const rig = new Rig(options);
  for (const [i, text] of texts.entries()) {
    rig.folder.put(`file${i}`, text);
    await rig.load();
  }
  const values = rig.lake.rows().map(({ n }) => (typeof n === 'bigint' ? Number(n) : n));
  const notices = rig.reports.filter(({ kind }) => kind === 'notice').map(({ message }) => message);
  const reasons = (await rig.rejects()).map(({ reason }) => reason);
  return { rig, values, advice: [...notices, ...reasons].filter((text) => /To read|convert them/.test(text)) };
}

/** The options that the advice's flags give, once a shell has split them. */
function followFlags(advice, given = []) {
  const flags = /add (.*), or in a pipeline file/.exec(advice)[1];
  const words = execFileSync('sh', ['-c', `printf '%s\\n' ${flags}`], { encoding: 'utf8' }).split('\n');
  return readingOf(
    withReadingFlags(new Command())
      .parse([...given, ...words.slice(0, -1)], { from: 'user' })
      .opts(),
  );
}

function followOptions(advice, type = undefined) {
  const nullWords = /nullWords: (\[.*?\])/.exec(advice)?.[1];
  const column = /\{.*\}/.exec(advice)?.[0];
  const columns = (column ?? type) && { n: { type, ...JSON.parse(column ?? '{}') } };
  return { nullWords: nullWords && JSON.parse(nullWords), columns };
}

const CASES = [
  [
    ['NA', 1e-7, 2],
    [null, 1e-7, 2],
  ],
  [
    ['123,456', '234,567'],
    [123456, 234567],
  ],
  [
    [5, 'n/a', 7],
    [5, null, 7],
  ],
  [
    ['-', 2.5, '#N/A'],
    [null, 2.5, null],
  ],
  [
    [5, '1,234.50', 7.25],
    [5, 1234.5, 7.25],
  ],
  [
    ['1,840.00', '2,100.00'],
    [1840, 2100],
  ],
  [
    ['1,840', '2,100'],
    [1840, 2100],
  ],
  [
    [5, '1.234,50'],
    [5, 1234.5],
  ],
  [
    [5, "1'234.50"],
    [5, 1234.5],
  ],
  [
    [4, '$5', '-$1,200.50', '$-3', 'n/a'],
    [4, 5, -1200.5, -3, null],
  ],
  [
    ['12%', '7.5 %'],
    [12, 7.5],
  ],
  [
    ['2,50\u00a0€', '1.200,00 €'],
    [2.5, 1200],
  ],
  [
    [...Array(10).fill(1), 'pending'],
    [...Array(10).fill(1), null],
  ],
];

describe.each([
  ['CSV', table],
  ['JSON', objects],
])('in %s', (_, write) => {
  test.each(CASES)('the notice on %j works when it is followed', async (values, expected) => {
    const { advice } = await load({}, write(values));
    expect(advice).toHaveLength(1);
    for (const options of [followFlags(advice[0]), followOptions(advice[0])])
      expect(await load(options, write(values))).toMatchObject({ values: expected, advice: [] });
  });

  describe.each([
    ['n/a', null],
    ['1,234.50', 1234.5],
    ['$5', 5],
    ['12%', 12],
  ])('the advice on %s', (value, expected) => {
    const text = write([1.5, value]);

    test('in a reject works when it is followed, also by a replay', async () => {
      const { rig, advice } = await load({ schema: { k: 'string', n: 'float64' } }, text);
      const options = followFlags(advice[0], ['--schema', 'k:string,n:float64']);
      expect((await load(options, text)).values).toEqual([1.5, expected]);
      rig.deploy(followOptions(advice[0], 'float64'));
      await rig.replay({ rejects: true });
      expect(rig.lake.rows().map(({ n }) => n)).toEqual([1.5, expected]);
    });

    test('when it is rescued works when it is followed', async () => {
      const advice = (await load({}, write([2.5]), text)).advice.find((notice) => notice.includes('_rescued'));
      for (const options of [followFlags(advice), followOptions(advice)])
        expect((await load(options, write([2.5]), text)).values).toEqual([2.5, 1.5, expected]);
    });
  });
});

test('spaces between thousands, with a decimal comma', async () => {
  const text = table(['1 234,50', '12,00']);
  const { advice } = await load({}, text);
  for (const options of [followFlags(advice[0]), followOptions(advice[0])])
    expect((await load(options, text)).values).toEqual([1234.5, 12]);
});

test("points between thousands, beside another column's decimal commas", async () => {
  const text = 'price;n\n2,5;1.200\n7,25;3\n';
  const { values, advice } = await load({}, text);
  expect(values).toEqual(['1.200', '3']);
  for (const options of [followFlags(advice[0]), followOptions(advice[0])])
    expect((await load(options, text)).values).toEqual([1200, 3]);
});

test('digits of another script are not offered as null words', async () => {
  expect((await load({}, table(['１２', ...Array(20).keys()]))).advice).toEqual([]);
});

test('one notice covers every column, and offers no flag that would misread another', async () => {
  const both = 'a,n\nn/a,$5\n2,$6\n';
  const { rig } = await load(followFlags((await load({}, both)).advice[0]), both);
  expect(rig.lake.rows()).toMatchObject([{ a: null, n: 5n }, { a: 2n }]);
  expect((await load({}, 'x,n\n1.5,"1.234,50"\n')).advice).toEqual([expect.not.stringContaining('--thousands')]);
  expect((await load({}, table([1.5, '1.234,50']))).advice).toEqual([expect.stringContaining('process')]);
});

test('the advice names only the columns that need a type, and those that have one already', async () => {
  const { advice } = await load({ columns: { zip: 'string' } }, 'id,zip,n\n1,2,$5\n');
  expect(advice).toEqual([expect.stringContaining("add --columns 'zip:string,n:int64' --number-symbols '$', or")]);
});

test.each([
  ['n', ['00501', '90210', 'n/a']],
  ['n', ['90210', '10001-1234']],
  ['n', ['555 123 456', '555 987 654', '1 800 555 123']],
  ['n', ['555.123.456', '555.987.654']],
  ['n', ['+15551234567', '555-1234', 'n/a']],
  ['n', ['192.168.100.200', '10.100.100.100']],
  ['n', ['101,102,103', '201,202,203']],
  ['n', ['12', '12B', '14']],
  ['n', ['1.2.3', '1.2']],
  ['n', ['n/a', '-']],
  ['n', ['red', '7', 'blue']],
  ['customerId', ['1', 'n/a', '3']],
  ['Zip Code', ['90210', 'n/a']],
  ['phone', ['5551234567', '-']],
])('column %s of %j gets no notice', async (name, values) => {
  expect((await load({}, table(values, name))).advice).toEqual([]);
});

test('a null word stays text in a text column, and is null in a date column with a format', async () => {
  expect((await load({ nullWords: ['n/a'] }, table(['n/a', 'red']))).values).toEqual(['n/a', 'red']);
  const schema = { k: 'string', n: { type: 'date', timeFormat: 'dd/MM/yyyy' } };
  expect((await load({ nullWords: ['n/a'], schema }, table(['n/a']))).values).toEqual([null]);
});

test('a symbol is left out once, and only beside a number', async () => {
  const schema = { k: 'string', n: { type: 'int64', numberSymbols: ['$', 'US$'] } };
  const { values, rig } = await load({ schema }, table(['US$ 1', '$', '-$', '$$2', '-$-2', '$2$', '2$2', '€2']));
  expect([values, (await rig.rejects()).length]).toEqual([[1], 7]);
  expect(() => new Rig({ schema: { n: { type: 'int64', numberSymbols: ['-'] } } })).toThrow('no digits or signs');
});
