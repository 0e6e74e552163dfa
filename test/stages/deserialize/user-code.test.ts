import { describe, expect, test, vi } from 'vitest';
import { messageOf } from '../../../shared/base/errors.ts';
import { csv } from '../../../shared/formats/csv/index.ts';
import { lines } from '../../../shared/formats/lines/index.ts';
import { avroFile, recordOf } from '../../formats/binary-support.ts';
import { idsIn, jsonLines, memorySink, Rig } from '../support.ts';

vi.mock('../../../shared/base/limits.ts', async (original) => ({ ...(await original()), MAX_USER_CODE_MS: 500 }));

async function loaded(files, options) {
  const rig = new Rig(options);
  for (const [name, content] of Object.entries(files)) rig.folder.put(name, content);
  await rig.load();
  return rig;
}

describe('what process returns or throws', () => {
  class Hidden {
    #x = 1;
    get x() {
      return this.#x;
    }
  }
  const UNWRITABLE = [
    ['Set', new Set([1])],
    ['Map', Object.assign(new Map([[1, 2]]), { extra: 1 })],
    ['Hidden', new Hidden()],
    ['function', () => 1],
    ['symbol', Symbol('s')],
    ['RegExp', /a/],
    ['Error', Object.assign(new Error('no'), { code: 1 })],
    ['Float32Array', new Float32Array(1)],
    ['ArrayBuffer', new ArrayBuffer(1)],
    ['Generator', (function* () {})()],
  ];

  test.each(UNWRITABLE)('a %s is one reject, wherever it is', async (kind, value) => {
    const results = [{ v: value }, { v: { a: [value] } }, { _rescued: { a: value } }, value, { _rescued: value }];
    const rig = await loaded({ a: jsonLines(6) }, { process: (row) => results[row.id] ?? row });
    const reasons = (await rig.rejects()).map(({ reason }) => reason);
    expect([idsIn(rig.lake), reasons.length]).toEqual([[5], 5]);
    expect(reasons.slice(0, 2)).toEqual(
      Array(2).fill(expect.stringMatching(`v: JSON cannot hold a value of type ${kind}`)),
    );
  });

  test('values that JSON can hold are kept', async () => {
    class Point {
      x = 1;
    }
    const v = [new Point(), new URL('http://a/'), Object.create(null), {}, new Date(0), Object(2)];
    const rig = await loaded({ a: jsonLines(2) }, { process: ({ id }) => ({ v: id ? [new Date(Number.NaN)] : v }) });
    expect(rig.lake.rows().map((row) => row.v)).toEqual([
      [{ x: 1 }, 'http://a/', {}, {}, '1970-01-01T00:00:00.000Z', 2],
    ]);
    expect((await rig.rejects())[0].reason).toMatch(/Invalid Date/);
  });

  test('anything thrown is one reject', async () => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const thrown = [
      Object.create(null),
      proxy,
      Symbol('s'),
      undefined,
      Object.assign(new Error(), { message: Symbol() }),
    ];
    const process = (row) => {
      if (row.id < thrown.length) throw thrown[row.id];
      return row;
    };
    const rig = await loaded({ a: jsonLines(6) }, { process });
    expect(await rig.audit()).toMatchObject([{ state: 'loaded', read: 6, rejected: 5 }]);
    expect(messageOf({ code: 7 })).toBe('{"code":7}');
  });
});

describe('the time limit', () => {
  const hangingAt = (id) => (row) => {
    while (Number(row.id) === id);
    return row;
  };

  test('a hanging process fails its file from that record, and a replay loads the rest once', async () => {
    const rig = await loaded({ a: jsonLines(5), b: jsonLines(2, 5) }, { process: hangingAt(2) });
    expect(idsIn(rig.lake)).toEqual([0, 1, 5, 6]);
    expect((await rig.audit())[0].problems).toEqual([expect.stringMatching(/^line 3: process did not finish within/)]);
    const added = memorySink('added');
    rig.deploy({ sinks: { lake: rig.lake, added } });
    await rig.replay({ sink: 'added' });
    rig.deploy({ process: (row) => row });
    await rig.replay();
    expect([idsIn(rig.lake), idsIn(added)]).toEqual(Array(2).fill([0, 1, 2, 3, 4, 5, 6]));
    expect(await rig.audit()).toMatchObject([{ state: 'loaded', read: 5 }, { state: 'loaded' }]);
  });

  test('holds for each record, not for their sum', async () => {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    const rig = await loaded({ a: jsonLines(40) }, { process: (row) => Atomics.wait(cell, 0, 0, 20) && row });
    expect(await rig.audit()).toMatchObject([{ state: 'loaded', read: 40 }]);
  });

  const SLOW = `${'1'.repeat(60)}!`;
  const pattern = /(?<id>(\d+)+)/;
  test.each([
    ['in the head', { format: lines({ pattern }) }, 1, /^line 2: the pattern did not finish/],
    [
      'after the head',
      { format: lines({ pattern }), schema: { id: 'int64' } },
      1500,
      /^line 1501: the pattern did not/,
    ],
    [
      'for the start of an event',
      { format: lines({ pattern: /(?<id>\d+)/, eventStart: /(\d+)+$/ }) },
      1,
      /^line 2: the eventStart/,
    ],
  ])('a hanging pattern %s fails its file alone', async (_where, options, before, reason) => {
    const rig = await loaded({ a: `${'1\n'.repeat(before)}${SLOW}\n1\n`, b: '7\n' }, options);
    expect(await rig.audit()).toMatchObject([
      { problems: [expect.stringMatching(reason)] },
      { state: 'loaded', read: 1 },
    ]);
  });

  test('a commit is rebuilt although a pattern still hangs on the part that failed', async () => {
    const files = { a: `${'1\n'.repeat(1500)}${SLOW}\n1\n`, b: '7\n' };
    const rig = await loaded(files, { format: lines({ pattern }), schema: { id: 'int64' } });
    const added = memorySink('added');
    rig.deploy({ sinks: { lake: rig.lake, added } });
    await rig.replay({ sink: 'added' });
    expect(idsIn(added)).toEqual([...Array(1500).fill(1), 7]);
  });

  test('a rebuild that hangs on a record which gave a row delivers nothing, and names it', async () => {
    const rig = await loaded({ a: jsonLines(5) }, { process: (row) => row });
    const added = memorySink('added');
    rig.deploy({ sinks: { lake: rig.lake, added }, process: hangingAt(2) });
    await expect(rig.replay({ sink: 'added' })).rejects.toThrow(/mem:\/\/a.*line 3: process did not finish/);
    expect(idsIn(added)).toEqual([]);
  });

  test('a hanging pattern for the key fails its file alone', async () => {
    const schema = { id: 'int64', n: { type: 'string', fromKey: { pattern: '((?:\\d+)+)$' } } };
    const rig = await loaded({ [`x/${SLOW}`]: jsonLines(1), 'x/7': jsonLines(1) }, { schema });
    expect(await rig.audit()).toMatchObject([
      { problems: [expect.stringMatching(/fromKey pattern/)] },
      { state: 'loaded' },
    ]);
  });
});

describe('a declared column that matches no field', () => {
  const noticesOf = async (files, options) =>
    (await (await loaded(files, options)).audit()).map(({ notices }) => notices);
  const naming = (names) => [expect.stringContaining(`stay null: ${names}. `)];

  test('is named once for each file that lacks it', async () => {
    const files = { a: 'ID,total\n1,\n2,\n', b: '{"id":1,"total":null}\n{"id":2,"totl":1}\n', c: jsonLines(40) };
    const schema = { id: 'int64', total: 'int64', totl: 'int64' };
    expect(await noticesOf(files, { schema, batchBytes: 100 })).toEqual([
      naming('"totl"'),
      [],
      naming('"total", "totl"'),
    ]);
  });

  test('is named when its from leads nowhere, but not when it comes from the key', async () => {
    const from = (path) => ({ type: 'int64', from: path });
    const schema = {
      a: from('u.id'),
      b: from('u.idd'),
      c: from('n'),
      d: from('m'),
      e: { type: 'string', fromKey: 'e' },
    };
    const files = { 'x/e=__HIVE_DEFAULT_PARTITION__/a': '{"u":{"id":1},"n":null}\n' };
    expect(await noticesOf(files, { schema })).toEqual([naming('"b", "d"')]);
  });

  test('is named for a binary format too', async () => {
    const file = avroFile(recordOf({ id: 'long', total: ['null', 'long'] }), [{ id: 1, total: null }]);
    const schema = { id: 'int64', total: 'int64', totl: 'int64' };
    expect(await noticesOf({ a: file }, { schema })).toEqual([naming('"totl"')]);
  });

  test('is not named if process fills it', async () => {
    const schema = { id: 'int64', twice: 'int64', totl: 'int64' };
    const process = (row) => ({ ...row, id: null, twice: row.id === 2n ? 4n : null });
    expect(await noticesOf({ a: 'id\n1\n2\n' }, { schema, process, format: csv() })).toEqual([naming('"totl"')]);
  });
});

test("a timeout names the code that a plugin package's own copy of Penstock was running", async () => {
  const { withTimeLimit } = await import('../../../shared/typing/time-limit.ts');
  const { asUserCode } = await import('../../../shared/typing/time-limit.ts?copy');
  const loop = () =>
    asUserCode('the pattern', () => {
      for (;;);
    });
  expect(() => withTimeLimit(loop, () => 'line 1')).toThrow('line 1: the pattern did not finish');
});
