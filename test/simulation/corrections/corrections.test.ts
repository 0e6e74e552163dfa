import { HeadObjectCommand } from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { expectNoticed } from '../search.ts';
import { runSeeds } from '../seeds.ts';
import type { Sabotage } from '../world.ts';
import { simulateCorrections } from './simulate.ts';

const SEEDS = 80;

const EVENTS = [
  ...['overwritten', 'rolled back', 'changed and changed back', 'sink restored', 'sink without generations added'],
  ...[
    'reload done',
    'remove done',
    'append became replace',
    'replace became append',
    'lost a race: object',
    'a sink saw price widen',
  ],
];

test(`${SEEDS} seeds of corrections pass`, { timeout: 600_000 }, async () => {
  const total = await runSeeds(simulateCorrections, SEEDS);
  expect(EVENTS.filter((name) => !total[name])).toEqual([]);
});

/** Replaces methods of a part of the ledger, also where it reads ahead for one message. */
function withLedger(part: string, methodsOf): Sabotage {
  function sabotaged(ledger) {
    const bound = new Proxy(ledger[part], { get: (target, name) => target[name].bind(target) });
    const methods = methodsOf(bound);
    const readingAhead = ledger.readingAhead.bind(ledger);
    return Object.assign(ledger, {
      [part]: new Proxy(bound, { get: (target, name) => methods[name] ?? target[name] }),
      readingAhead: (id) => readingAhead(id).then((ahead) => (ahead === ledger ? ahead : sabotaged(ahead))),
    });
  }
  return {
    context(context) {
      sabotaged(context.ledger);
      return context;
    },
  };
}

/** The source's first answer about a key is kept, as an event's would be. */
function withStaleStat(): Sabotage {
  const answers = new Map();
  return {
    s3: (send) => async (command) => {
      if (!(command instanceof HeadObjectCommand)) return send(command);
      if (!answers.has(command.input.Key)) answers.set(command.input.Key, await send(command));
      return answers.get(command.input.Key);
    },
  };
}

/** The sink gets each commit's objects as `change` makes them. */
const withObjects = (change): Sabotage => ({
  write: (write) => (transfer) =>
    write({ ...transfer, commit: { ...transfer.commit, objects: transfer.commit.objects.map(change) } }),
});

const BROKEN_RULES: [string, () => Sabotage, RegExp][] = [
  [
    'the latest generation is not read',
    () =>
      withLedger('generations', (own) => ({
        latest: async (uris) => (await own.latest(uris)).map((it) => (it?.isRemoval ? it : undefined)),
      })),
    /uploaded last/,
  ],
  ['the source is not asked for its current version', withStaleStat, /uploaded last/],
  [
    'the last writer of a generation wins',
    () => withLedger('generations', (own) => ({ putIfAbsent: (mine) => own.putIfAbsent(mine).then(() => mine) })),
    /twice|versions of|uploaded last|audit counts/,
  ],
  [
    'a version that was gone is not loaded again',
    () => withLedger('generations', () => ({ markGone: async () => {} })),
    /uploaded last, and is failed/,
  ],
  [
    'the source is not asked again after a generation is claimed',
    () =>
      withLedger('partitions', (own) => ({
        open: async (partition) => (partition.cause?.round > 1 ? partition : own.open(partition)),
      })),
    /uploaded last/,
  ],
  [
    'superseded work is not marked',
    () => withLedger('generations', () => ({ between: async () => [] })),
    /audit counts|superseded load|though it was removed/,
  ],
  [
    'a generation replaces only its own version',
    () => withObjects((object) => ({ ...object, supersedesBelow: 0 })),
    /versions of|audit counts/,
  ],
];

/** The rarest broken rule shows at about one seed in 400. */
const SEARCH = { simulate: simulateCorrections, suits: (seed) => seed % 3 === 0, maxSeeds: 1200 };

test.for(BROKEN_RULES)('the checker notices when %s', { timeout: 600_000 }, ([rule, sabotageOf, symptom]) =>
  expectNoticed(rule, sabotageOf, symptom, SEARCH),
);
