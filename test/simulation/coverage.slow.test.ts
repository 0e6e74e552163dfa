import { expect, test } from 'vitest';
import { STORED_PATHS, VANISHED_REFERENCE } from './paths.ts';
import { FAULTS } from './scheduler.ts';
import { runSeeds } from './seeds.ts';
import { simulate } from './simulate.ts';
import { TABLES } from './tables.ts';

const SEEDS = 300;
/** The rarest paths come a few times in this many seeds. If a change moves them out, choose a stretch that has them. */
const FIRST_SEED = 201;

const EVENTS = [
  ...['source replaced', 'source deleted', 'source archived'],
  ...['NoSuchKey', 'NoSuchVersion', 'PreconditionFailed', 'InvalidObjectState', 'InternalError', 'AccessDenied'].map(
    (code) => `S3 answered ${code}`,
  ),
  ...['staged file expired', 'sink outage', 'replaced worker woke up', 'dead letter', 'worker of the last deployment'],
  ...['replay', 'replay --sink', 'replay --rejects', 'pipeline fixed', 'onOverwrite changed'],
  ...['sink added', 'sink removed', 'sink retargeted', 'sink restored'],
  ...['layout changed', 'filter changed', 'type changed', 'version deleted', 'same bytes uploaded'],
  ...['file began to fail', 'failing file landed', 'access denied'],
  ...['bus outage', 'outage of one table', 'table declared', 'file unrouted'],
  ...['undone', 'sink moved', 'location emptied'].map((remedy) => `refused layout: ${remedy}`),
  ...['onTypeChange changed', 'a sink saw price widen', 'a sink saw on widen', 'large integer rescued'],
  ...['refused type: undone', 'refused filter: undone'],
];
const PATHS = [
  ...['batch', 'commit', 'receipt', 'partition', 'object', 'columns'].map((kind) => `lost a race: ${kind}`),
  ...['fetch', 'deserialize', 'listing'].map((stage) => `continuation: ${stage}`),
  ...['loaded', 'failed', 'undelivered', 'superseded', 'ignored'].map((state) => `status: ${state}`),
  ...[
    'restage',
    'reference unreadable',
    VANISHED_REFERENCE,
    'inline commit',
    'task of several',
    'inferred schema grew',
    'overwrite ignored',
    'overwrite appended',
    'sweep re-drove',
  ],
  ...TABLES.map((table) => `claimed for table ${table}`),
  ...['ObjectLoaded', 'ObjectFailed', 'event repeated', 'event of a later attempt'],
  ...['commit transferred again', 'sink reconnected', 'heartbeat', 'ordered sink got a later commit'],
];

test(`${SEEDS} seeds pass, and between them hit every fault and path`, { timeout: 600_000 }, async () => {
  const total = await runSeeds(simulate, SEEDS, FIRST_SEED);
  const rare = [...FAULTS, ...EVENTS, ...PATHS, ...Object.keys(STORED_PATHS)].filter((name) => !(total[name] >= 3));
  expect(rare).toEqual([]);
});
