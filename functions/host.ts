import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import type { Context as LambdaContext } from 'aws-lambda';
import type { Runtime } from '../shared/contracts/runtime.ts';
import { connect, connectEvents } from '../shared/deployment/connect.ts';
import { type FunctionSettings, SETTINGS_VARIABLE } from '../shared/deployment/deployment.ts';
import type { TableSinks } from '../shared/ledger/records.ts';
import { createDynamoClient } from '../shared/platform/aws/dynamo-client.ts';
import { DynamoItems } from '../shared/platform/aws/dynamo-items.ts';
import { LARGE_PART_BYTES } from '../shared/platform/aws/s3-upload.ts';
import { createSqsClient } from '../shared/platform/aws/sqs-client.ts';
import { createRuntime } from '../shared/platform/runtime/create.ts';
import type { Context } from '../shared/stages/context.ts';
import { MAX_INLINE_BYTES } from '../shared/staging/inline-files.ts';
import { Telemetry } from './telemetry.ts';

// V8 counts every buffer of a socket or of zlib against a limit just above the live heap, which brings on a full
// collection every few megabytes. This gives it V8's own largest factor. NODE_OPTIONS does not take the flag.
setFlagsFromString('--heap-growing-percent=300');

/** The time reserved for staging and committing: this share of the invocation, up to a minute. */
const MARGIN_SHARE = 1 / 4;
const MAX_MARGIN_MS = 60_000;

/** What a warm function keeps from one invocation to the next. */
export class Host {
  readonly settings: FunctionSettings = JSON.parse(process.env[SETTINGS_VARIABLE] as string);
  readonly telemetry = new Telemetry(this.settings.service, this.settings.metricsByTable);
  readonly sqs = createSqsClient();
  readonly items = new DynamoItems(createDynamoClient(), this.settings.table);
  readonly #baseContext: Omit<Context, 'deadline'> = {
    ...connect(this.settings, this.items, this.sqs),
    events: connectEvents(this.settings),
    rejectRetentionDays: this.settings.rejectRetentionDays,
    stageAll: this.settings.stageAll,
    isBilledByRequest: true,
    maxInlineBytes: MAX_INLINE_BYTES,
    newId: randomUUID,
    report: (report) => this.telemetry.report(report),
  };

  readonly #tableSinks: TableSinks | undefined;

  /** The tables' sinks are part of the bundle, since the environment holds only 4 KB. */
  constructor(tableSinks: TableSinks | undefined) {
    this.#tableSinks = tableSinks;
  }

  /** Every invocation of a function has the same time, so its deadline is hard. */
  contextOf(invocation: LambdaContext): Context {
    const marginMs = Math.min(MAX_MARGIN_MS, invocation.getRemainingTimeInMillis() * MARGIN_SHARE);
    const isNear = (): boolean => invocation.getRemainingTimeInMillis() < marginMs;
    return { ...this.#baseContext, tableSinks: this.#tableSinks, deadline: { isNear, isHard: true } };
  }

  createRuntime(): Runtime {
    const { boundLocation, secrets } = this.settings;
    const count: Runtime['count'] = (metric, amount) => this.telemetry.count(metric, amount);
    return createRuntime({ temporaryDirectory: tmpdir(), boundLocation, secrets, count, partBytes: LARGE_PART_BYTES });
  }
}
