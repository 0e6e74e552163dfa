import { afterAll, beforeAll } from 'vitest';
import { describeBehaviour } from './behaviour.ts';
import { describeChanges } from './changes.ts';
import { describeConformance } from './conformance.ts';
import { startPglite } from './pglite.ts';
import { describeStored } from './stored.ts';
import { connect } from './support.ts';
import { describeTypeChanges } from './type-changes.ts';

const database = {};

beforeAll(async () => {
  Object.assign(database, await startPglite());
  database.client = await connect(database.url);
});

afterAll(async () => {
  await database.client.end();
  await database.stop();
});

// First, since the dump makes the bookkeeping tables.
describeStored(database);
describeConformance(database, { lacksConcurrency: true });
describeBehaviour(database);
describeTypeChanges(database);
describeChanges(database);
