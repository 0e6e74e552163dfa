import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { changesOf, logFile, STORED, versionOf } from './stored-commits.ts';
import { openSink } from './support.ts';

export function describeStored(database) {
  async function resume({ options, onOverwrite }) {
    const { send } = await openSink({ url: database.url, ...options }, { onOverwrite });
    const select = `SELECT note FROM ${options.table} ORDER BY id`;
    return { send, notes: async () => (await database.client.query(select)).rows.map(({ note }) => note) };
  }

  describe('a restored dump of format 2', () => {
    beforeAll(() =>
      database.client.query(readFileSync(new URL('../../fixtures/format-2/postgres.sql', import.meta.url), 'utf8')),
    );

    test('knows its commits, their refused rows and its generations', async () => {
      const { send, notes } = await resume(STORED.replaced);
      expect(await send(STORED.replaced.commits[1])).toEqual({ 1: expect.any(String) });
      await send(changesOf('late', versionOf(1), [['I', 1, 3, 'superseded']]));
      expect(await notes()).toEqual(['second']);
      await send(changesOf('a3', versionOf(3), [['I', 1, 1, 'third']]));
      expect(await notes()).toEqual(['third']);
    });

    test('knows the keys that were deleted', async () => {
      const { send, notes } = await resume(STORED.upserted);
      await send(changesOf('c', logFile('c'), [['I', 4, 2, 'before the delete']]));
      expect(await notes()).toEqual(['kept']);
      await send(changesOf('d', logFile('d'), [['I', 6, 2, 'after it']]));
      expect(await notes()).toEqual(['kept', 'after it']);
    });
  });
}
