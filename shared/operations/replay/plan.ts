import { mapBounded, REQUESTS_AT_ONCE } from '../../base/bounded.ts';
import { messageOf, UsageError } from '../../base/errors.ts';
import { currentVersionOf } from '../../contracts/current-version.ts';
import type { SourceConnection } from '../../contracts/source.ts';
import type { History } from '../../ledger/history.ts';
import { lastProgressAt } from '../../ledger/history.ts';
import { identityOf } from '../../ledger/objects.ts';
import { allHistories } from '../../ledger/status/histories.ts';
import { statusesOf } from '../../ledger/status/statuses.ts';
import { readNeeding } from '../../ledger/summary/queries.ts';
import { workOf } from '../../ledger/work.ts';
import { checkLayout } from '../../stages/sink/destination.ts';
import { redriveSteps, retriesOf, retrySteps } from './failures.ts';
import { rejectSteps } from './rejects.ts';
import type { Retry } from './retry-groups.ts';
import { deliverStep, forgetSteps, hasFailedRebuild, withdrawSteps } from './sink.ts';
import type { ReplayContext, ReplayStep } from './step.ts';

export interface ReplayRequest {
  /** Deliver past commits to this sink, which is new or was restored. */
  readonly sink?: string;
  /** With `sink`: its location was emptied, so it may get another layout and other types. */
  readonly emptied?: boolean;
  /** Reread rejected records, and resend rows that a sink refused. */
  readonly rejects?: boolean;
  /** Only partitions with an object whose URI starts with this. */
  readonly prefix?: string;
  /** Only partitions that were worked on since, in milliseconds since 1970. */
  readonly since?: number;
  /** Only retry the files that failed under other sink requirements than these, as `requirementsIdOf` names them. */
  readonly requirements?: string;
  /** Asked about a file whose failed version has an earlier time than a loaded one: it may have been put back. */
  connectSource?(): Promise<Pick<SourceConnection, 'list' | 'stat'> & AsyncDisposable>;
  warn?(message: string): void;
}

/** What a replay would do; by default, try again whatever failed or is unfinished. Nothing is written until a step runs. */
export async function planReplay(context: ReplayContext, request: ReplayRequest): Promise<ReplayStep[]> {
  const { prefix = '', since = Number.NEGATIVE_INFINITY } = request;
  const sink = context.sinks.find(({ name }) => name === request.sink);
  if (request.sink !== undefined && !sink) {
    throw new UsageError(
      `there is no sink "${request.sink}"; the pipeline has ${context.sinks.map(({ name }) => name).join(', ')}`,
    );
  }
  if (request.emptied && (!sink || request.rejects))
    throw new UsageError('--emptied needs --sink, and does not go with --rejects');
  // The files that were left out would keep their receipts, and pass an audit with no rows.
  if (request.emptied && (request.prefix !== undefined || request.since !== undefined))
    throw new UsageError('--emptied delivers every file again; leave out --prefix and --since');
  if (sink && !request.emptied) await checkLayout(context, sink);
  const { histories } =
    sink && !request.rejects
      ? { histories: await allHistories(context.ledger) }
      : await readNeeding(context, request.rejects ? ['rejects'] : ['gaps', 'incomplete']);
  const chosen = [...histories.values()].filter(
    (history) =>
      history.partition.candidates.some(({ uri }) => uri.startsWith(prefix)) &&
      (history.partition.isOpen || lastProgressAt(history) >= since),
  );
  if (request.rejects) return rejectSteps(context, chosen, histories, sink);
  if (sink) {
    const isOffer = ({ partition }: History): boolean => workOf(partition).refusedRows !== undefined;
    return [
      ...(request.emptied ? forgetSteps(context, sink) : []),
      ...chosen.filter(isOffer).flatMap((history) => withdrawSteps(context, history, sink)),
      ...chosen
        .filter((history) => !isOffer(history))
        .map((history) => deliverStep(context, history, sink, 'replays', request.emptied)),
    ];
  }
  const statuses = statusesOf(histories, context.sinks);
  const foundLast = new Map(statuses.values().map((status) => [status.uri, status]));
  const failed = chosen
    .flatMap((history) => retriesOf(history, histories, request.requirements))
    .filter(({ member }) => member.uri.startsWith(prefix) && !statuses.get(identityOf(member))?.isSuperseded);
  const looksOverwritten = ({ member }: Retry): boolean => {
    const status = statuses.get(identityOf(member));
    // A file's time can go back, so the version that was found last may be the current one whatever its time.
    return status?.state === 'superseded' && foundLast.get(member.uri) !== status;
  };
  const current = await currentVersions(
    request,
    new Set(failed.filter(looksOverwritten).map(({ member }) => member.uri)),
  );
  const retries = failed.filter(
    (retry) => !looksOverwritten(retry) || current.get(retry.member.uri) === retry.member.version,
  );
  if (request.requirements !== undefined) return retrySteps(context, retries);
  const resumed = chosen.flatMap((history) => [
    ...redriveSteps(context, history),
    ...context.sinks
      .filter((to) => hasFailedRebuild(history, to))
      .map((to) => deliverStep(context, history, to, 'retries')),
  ]);
  return [...resumed, ...(await retrySteps(context, retries))];
}

/** By URI. A replay needs no access to the source, and without it goes by the files' times. */
async function currentVersions(
  { connectSource, warn }: ReplayRequest,
  uris: ReadonlySet<string>,
): Promise<Map<string, string | undefined>> {
  if (!connectSource || uris.size === 0) return new Map();
  try {
    await using source = await connectSource();
    return new Map(
      await mapBounded(
        [...uris],
        REQUESTS_AT_ONCE,
        async (uri) => [uri, (await currentVersionOf(source, uri))?.version] as const,
      ),
    );
  } catch (error) {
    const [first, others] = [[...uris][0], uris.size > 1 ? ` and ${uris.size - 1} more` : ''];
    warn?.(
      `the failed version of ${first}${others} is not retried. It looks overwritten, and the source could not confirm that: ${messageOf(error)}`,
    );
    return new Map();
  }
}
