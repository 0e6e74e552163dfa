import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { UsageError } from '../../shared/base/errors.ts';
import type { Source } from '../../shared/contracts/source.ts';

/** In lower case; undefined for a path. */
export const schemeOf = (location: string): string | undefined =>
  /^([a-z][a-z0-9+.-]+):\/\//i.exec(location)?.[1].toLowerCase();

/** A URL as it is, or an absolute path. */
export function resolveLocation(location: string): string {
  // It would mean the current folder, and is more likely a variable that was not set.
  if (location === '') throw new UsageError('a path is empty; use . for the current folder');
  const scheme = schemeOf(location);
  if (scheme === 'file') return fileURLToPath(location);
  return scheme ? location : resolve(location);
}

export const localFolderOf = (location: string | undefined): string | undefined =>
  location && !schemeOf(location) ? location : undefined;

/** The files and folders of a pipeline file's `local()` source. */
export const localPathsOf = ({
  kind,
  parameters,
}: Pick<Source, 'kind' | 'parameters'>): readonly string[] | undefined =>
  kind === 'local' ? (parameters as { paths?: readonly string[] } | undefined)?.paths : undefined;

/** The ledger's URI for a path or URL that a user typed. */
export const uriOf = (location: string): string => (schemeOf(location) ? location : pathToFileURL(location).href);
