import { expect, test } from 'vitest';
import { FAULTS } from './scheduler.ts';
import { runSeeds } from './seeds.ts';
import { simulate } from './simulate.ts';

const SEEDS = 100;

test(`${SEEDS} seeds pass, and between them hit every fault`, { timeout: 600_000 }, async () => {
  const total = await runSeeds(simulate, SEEDS);
  expect(FAULTS.filter((name) => !total[name])).toEqual([]);
});

test('a seed takes the same steps every time, whatever else the process does', async () => {
  const seeds = [1, 2, 3, 4, 5, 6];
  const alone = [];
  for (const seed of seeds) alone.push(await simulate(seed));
  expect(await Promise.all(seeds.map((seed) => simulate(seed)))).toEqual(alone);
  expect(new Set(alone.map(({ fingerprint }) => fingerprint)).size).toBe(seeds.length);
});
