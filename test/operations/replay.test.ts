import { describe, expect, test } from 'vitest';
import { jsonLines as jsonl } from '../../shared/formats/json/index.ts';
import { planReplay } from '../../shared/operations/replay/plan.ts';
import { sweep } from '../../shared/stages/sweep/sweep.ts';
import { idsIn, jsonLines, memorySink, Rig } from '../stages/support.ts';

/** Three files of one row each, loaded as one commit. */
async function loadedGroup() {
  const rig = new Rig();
  for (const [i, name] of ['a', 'b', 'c'].entries()) rig.folder.put(name, jsonLines(1, i));
  await rig.load();
  return rig;
}

describe('replay --sink', () => {
  test('rebuilds for a restored sink, and doubles nothing when it is run twice', async () => {
    const rig = await loadedGroup();
    const ids = [...rig.lake.commits.keys()];
    rig.lake.commits.clear();
    await rig.replay({ sink: 'lake' }, () => true);
    await rig.replay({ sink: 'lake' });
    await rig.replay({ sink: 'lake' });
    expect([idsIn(rig.lake), [...rig.lake.commits.keys()]]).toEqual([[0, 1, 2], ids]);
    expect(await rig.states()).toEqual({ a: 'loaded', b: 'loaded', c: 'loaded' });
  });

  test('gives a restored sink no part of a commit that lost an object, and all of it once that is back', async () => {
    const rig = await loadedGroup();
    rig.folder.delete('b');
    rig.lake.commits.clear();
    await rig.replay({ sink: 'lake' });
    expect(rig.lake.commits.size).toBe(0);
    expect((await rig.audit())[0]).toMatchObject({
      state: 'failed',
      problems: [expect.stringMatching(/shares a commit.*mem:\/\/b/)],
    });
    rig.folder.put('b', jsonLines(1, 1));
    await rig.replay();
    expect(idsIn(rig.lake)).toEqual([0, 1, 2]);
    expect(await rig.states()).toEqual({ a: 'loaded', b: 'loaded', c: 'loaded' });
  });

  test('gives a new sink the rest of such a commit, and goes on saying what it lacks', async () => {
    const rig = await loadedGroup();
    const db = Object.assign(memorySink('db'), { refuses: ({ id }) => id === 2n });
    rig.deploy({ sinks: { lake: rig.lake, db } });
    rig.folder.delete('b');
    await rig.replay({ sink: 'db' });
    rig.folder.put('b', jsonLines(1, 1));
    await rig.replay({ sink: 'db' });
    expect(idsIn(db)).toEqual([0]);
    expect(await rig.rejects()).toMatchObject([{ source: 'mem://c', sink: 'db' }]);
    expect(await rig.states()).toEqual({ a: 'loaded', b: 'failed', c: 'loaded' });
  });

  test('keeps refused rows delivered when a plain replay tries again for what such a sink lacks', async () => {
    const rig = await loadedGroup();
    const db = Object.assign(memorySink('db'), { refuses: ({ id }) => id === 2n });
    rig.deploy({ sinks: { lake: rig.lake, db } });
    rig.folder.delete('b');
    await rig.replay({ sink: 'db' });
    db.refuses = () => false;
    await rig.replay({ rejects: true });
    await rig.replay();
    expect([idsIn(db), await rig.rejects()]).toEqual([[0, 2], []]);
  });

  test('leaves no file behind when a duplicate restages after the partition is done', async () => {
    const rig = await loadedGroup();
    await rig.replay({ sink: 'lake' }, ({ message }) => message.kind === 'restage');
    const [restage] = rig.messages.splice(0);
    await rig.handle(restage);
    const [restaged] = rig.messages.splice(0);
    const open = rig.staging.put.bind(rig.staging);
    // The first finishes while the duplicate is between reading the partition and staging.
    rig.staging.put = async (key, chunks) => {
      rig.staging.put = open;
      rig.messages.push(restaged);
      await rig.drain();
      return open(key, chunks);
    };
    await rig.handle(restage);
    expect(rig.staging.blobs.size).toBe(1);
    await rig.drain();
    expect(rig.staging.blobs.size).toBe(0);
  });

  test('cancels a pending retry of refused rows, which a restored sink would get twice', async () => {
    const rig = new Rig();
    rig.lake.refuses = ({ id }) => id === 1n;
    rig.folder.put('a', jsonLines(3));
    await rig.load();
    await rig.replay({ rejects: true }, ({ queue }) => queue === 'sink lake');
    rig.lake.commits.clear();
    rig.lake.refuses = () => false;
    await rig.replay({ sink: 'lake' });
    await sweep(rig.context, { idleMs: 0 });
    await rig.replay({ rejects: true });
    expect([idsIn(rig.lake), await rig.states()]).toEqual([[0, 1, 2], { a: 'loaded' }]);
    expect((await rig.histories()).filter(({ partition }) => partition.isOpen)).toEqual([]);
  });

  test('stops at a rejects file that was deleted', async () => {
    const rig = new Rig({ format: jsonl() });
    rig.folder.put('a', `${jsonLines(1)}{bad\n`);
    await rig.load();
    rig.staging.blobs.clear();
    await expect(rig.replay({ sink: 'lake' })).rejects.toThrow(/rejects\/.* is gone/);
  });
});

describe('replay --rejects', () => {
  test('loads rejects and oversize records after a fix, once, and a later rebuild leaves them out', async () => {
    const rig = new Rig({ format: jsonl(), schema: { id: 'int64', n: 'int64' }, maxRecordBytes: 30 });
    rig.folder.put('a', `{"id":0,"n":1}\n{"id":1,"n":"x"}\n{"id":2,"n":"${'y'.repeat(2000)}"}\n{"id":3}\n`);
    await rig.load();
    expect((await rig.rejects()).map(({ line }) => line)).toEqual([2, 3]);
    rig.deploy({ schema: { id: 'int64', n: 'string' }, maxRecordBytes: 3000 });
    await rig.replay({ rejects: true });
    expect(await planReplay(rig.context, { rejects: true })).toEqual([]);
    expect(idsIn(rig.lake)).toEqual([0, 1, 2, 3]);
    rig.lake.commits.clear();
    await rig.replay({ sink: 'lake' });
    expect(idsIn(rig.lake)).toEqual([0, 1, 2, 3]);
    expect(await rig.audit()).toMatchObject([{ state: 'loaded', read: 4, rejected: 0 }]);
  });

  test('that is cut short after the oversize records lists each reject once', async () => {
    const rig = new Rig({ format: jsonl(), maxRecordBytes: 30 });
    rig.folder.put('a', `{"id":0}\noops\n{"id":2,"n":"${'y'.repeat(2000)}"}\n`);
    await rig.load();
    const { context } = rig;
    const open = context.ledger.partitions.open.bind(context.ledger.partitions);
    context.ledger.partitions.open = (child) =>
      child.cause.kind === 'rejects' ? Promise.reject(new Error('killed')) : open(child);
    const [step] = await planReplay(context, { rejects: true });
    await expect(step.run()).rejects.toThrow('killed');
    await rig.drain();
    expect((await rig.rejects()).map(({ line }) => line).sort()).toEqual([2, 3]);
  });

  test('keeps to a schema that was declared since', async () => {
    const rig = new Rig({ format: jsonl(), process: () => undefined });
    rig.folder.put('a', '{"id":0,"other":1}\n');
    await rig.load();
    rig.deploy({ schema: { id: 'int64' }, process: undefined });
    await rig.replay({ rejects: true });
    expect(rig.lake.rows()).toMatchObject([{ id: 0n, _rescued: { other: 1 } }]);
    expect(rig.lake.rows()[0]).not.toHaveProperty('other');
  });

  test('offers refused rows to their own sink only, also after it was away', async () => {
    const rig = new Rig();
    const db = Object.assign(memorySink('db'), { refuses: ({ id }) => id === 1n });
    rig.deploy({ sinks: { lake: rig.lake, db } });
    rig.folder.put('a', jsonLines(3));
    await rig.load();
    db.refuses = () => false;
    await rig.replay({ rejects: true }, ({ queue }) => queue === 'sink db');
    rig.messages = [];
    rig.deploy({ sinks: { lake: rig.lake } });
    await sweep(rig.context, { idleMs: 0 });
    rig.deploy({ sinks: { lake: rig.lake, db } });
    expect(await rig.rejects()).toMatchObject([{ sink: 'db', raw: '{"id":1,"_rescued":null}' }]);
    await rig.replay({ rejects: true });
    expect([idsIn(db), idsIn(rig.lake), await rig.rejects()]).toEqual([[0, 1, 2], [0, 1, 2], []]);
  });
});

describe('a failed object', () => {
  const BINARY = Buffer.alloc(100);

  test('is tried again when a replay died between linking the child and making it', async () => {
    const rig = new Rig();
    const object = rig.folder.put('a', jsonLines(1));
    rig.folder.delete('a');
    rig.messages.push({ queue: 'discover', message: { kind: 'objects', objects: [object] } });
    await rig.drain();
    rig.folder.put('a', jsonLines(1));
    const { context } = rig;
    context.ledger.partitions.open = () => Promise.reject(new Error('died'));
    await expect((await planReplay(context, {}))[0].run()).rejects.toThrow('died');
    expect(await rig.states()).toEqual({ a: 'failed' });
    await rig.replay();
    expect([await rig.states(), idsIn(rig.lake)]).toEqual([{ a: 'loaded' }, [0]]);
  });

  test.each([
    ['is superseded by a sound copy', [BINARY, 1], [jsonLines(1), 2], ['superseded', 'loaded']],
    ['is superseded by one of the same second', [BINARY, 1], [jsonLines(1), 1], ['superseded', 'loaded']],
    ['is a gap when it replaced one of the same second', [jsonLines(1), 1], [BINARY, 1], ['loaded', 'failed']],
    ['is a gap when it replaced one with a later time', [jsonLines(1), 2], [BINARY, 1], ['loaded', 'failed']],
  ])('%s', async (_name, first, second, states) => {
    const rig = new Rig();
    for (const [content, time] of [first, second]) {
      rig.folder.put('a', content, time);
      rig.time++;
      await rig.load();
    }
    expect((await rig.audit()).map(({ state }) => state)).toEqual(states);
  });
});

test('a version that failed, was overwritten and is then put back with its old time is loaded', async () => {
  const rig = new Rig();
  const first = rig.folder.put('a', jsonLines(1, 0));
  await rig.load(({ queue }) => queue !== 'discover');
  rig.folder.put('a', jsonLines(1, 1));
  await rig.drain();
  rig.time++;
  await rig.load();
  expect(await planReplay(rig.context, {})).toEqual([]);
  rig.folder.put('a', jsonLines(1, 0), first.time);
  const warnings = [];
  await rig.replay({ connectSource: () => Promise.reject(new Error('denied')), warn: (text) => warnings.push(text) });
  expect([idsIn(rig.lake), warnings]).toEqual([[1], [expect.stringMatching(/mem:\/\/a is not retried.*: denied$/)]]);
  await rig.replay();
  expect(idsIn(rig.lake)).toEqual([0, 1]);
});
