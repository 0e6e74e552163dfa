import { expect, test } from 'vitest';
import { expectNoticed } from '../search.ts';
import { runSeeds } from '../seeds.ts';
import type { Sabotage } from '../world.ts';
import { simulatePublishing } from './simulate.ts';

const SEEDS = 100;

const PATHS = [
  ...['unknown outcome', 'late request', 'foreign commit', 'commit conflict', 'lost a race: round', 'table compacted'],
  ...['round of several commits', 'round deleted rows', 'void round', 'attempt discarded', 'table dropped'],
  ...['table widened', 'file of an older schema published'],
];

test(`${SEEDS} seeds of publishing pass`, { timeout: 600_000 }, async () => {
  const total = await runSeeds(simulatePublishing, SEEDS);
  expect(PATHS.filter((name) => !total[name])).toEqual([]);
});

/** The ledger stores what `change` makes of one kind of record, if anything. */
const storing = (kind: string, change: (record) => object[]): Sabotage => ({
  items: (items) => ({
    ...items,
    async insert(item) {
      if (!item.sk.startsWith(`${kind}#`)) return items.insert(item);
      const [changed] = change(JSON.parse(item.value)).map((record) => ({ ...item, value: JSON.stringify(record) }));
      if (!changed) return item;
      const stored = await items.insert(changed);
      return stored.value === changed.value ? item : stored;
    },
  }),
});

const BROKEN_RULES: [string, Sabotage, RegExp][] = [
  ['the marker is in the snapshot summary', { table: { keepsMarkerInSnapshots: true } }, /twice/],
  ['a commit asserts nothing', { table: { lacksAssertion: true } }, /twice/],
  ["an attempt's round is not recorded", storing('round-of', () => []), /twice/],
  [
    'a replacement is published in parts',
    storing('entry', (entry) => [{ ...entry, attempts: entry.attempts.slice(0, 1) }]),
    /saw only a part/,
  ],
  [
    'a void round counts as published',
    storing('outcome', (outcome) => [{ ...outcome, isVoid: false }]),
    /audit counts|lost|before its rows/,
  ],
];

const SEARCH = { simulate: simulatePublishing, suits: (seed) => seed % 4 === 0, maxSeeds: 300 };

test.for(BROKEN_RULES)('the checker notices when %s', { timeout: 600_000 }, ([rule, sabotage, symptom]) =>
  expectNoticed(rule, () => sabotage, symptom, SEARCH),
);
