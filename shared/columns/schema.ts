import { MAX_COLUMN_NAME_LENGTH } from '../base/limits.ts';
import type { TimeFormat } from './time-formats.ts';

export const PLAIN_TYPES = [
  'string',
  'bool',
  'int32',
  'int64',
  'float64',
  'timestamp',
  'date',
  'json',
  'binary',
] as const;
const DECIMAL = /^decimal\((\d+),(\d+)\)$/;
export const MAX_PRECISION = 38;

export type TypeName = (typeof PLAIN_TYPES)[number] | `decimal(${number},${number})`;
export type TypeFamily = (typeof PLAIN_TYPES)[number] | 'decimal';

export interface Column {
  readonly name: string;
  readonly type: TypeName;
}

export interface InferredColumn extends Column {
  /** It has had no value, so its type is only a default. */
  readonly isEmpty?: boolean;
  /** Few records have it, as with the keys of a map. */
  readonly isSparse?: boolean;
  /** It is text, with values such as `007` that are codes and no faults. */
  readonly hasLeadingZeros?: boolean;
  /** It has integers that a double would round. */
  readonly hasLongIntegers?: boolean;
}

/** Plain JSON: it is stored in the ledger. */
export interface ColumnOptions {
  /** Such as `'int64'` or `'decimal(12,2)'`. */
  readonly type: TypeName;
  /**
   * A null or missing value rejects the row.
   * @default false
   */
  readonly required?: boolean;
  /**
   * The field that it is read from, or a path into nested JSON: `'user.id'`, `'items.0.sku'`, or a list of keys.
   * @default the field of the column's name
   */
  readonly from?: string | readonly string[];
  /**
   * Takes the value from the object's key: `'vendor'` for a folder `vendor=acme`, or a regular expression's one group.
   * @default none
   */
  readonly fromKey?: string | { readonly pattern: string };
  /**
   * How a `timestamp` or `date` is written: `iso`, `seconds`, `millis`, `micros` or `nanos` since 1970,
   * or a pattern such as `dd/MM/yyyy HH:mm`.
   * @default 'iso'
   */
  readonly timeFormat?: TimeFormat;
  /**
   * The IANA zone, such as `Europe/Paris`, of a `timestamp` that is written with no offset.
   * @default 'UTC'
   */
  readonly timeZone?: string;
  /**
   * Which instant a local time means when daylight saving skips or repeats it: `'earlier'` or `'later'`.
   * @default 'reject'
   */
  readonly ambiguousTime?: 'reject' | 'earlier' | 'later';
  /**
   * Cuts off a `timestamp`'s digits below the microsecond. Without it, any but zeros reject the row.
   * @default false
   */
  readonly truncateTime?: boolean;
  /**
   * A point or a comma.
   * @default '.', or ',' where points separate thousands
   */
  readonly decimalSeparator?: '.' | ',';
  /**
   * `,`, `.`, a space, `'` or `_`.
   * @default none
   */
  readonly thousandsSeparator?: ',' | '.' | ' ' | "'" | '_';
  /**
   * What may stand before or after a number and is left out, such as `$` or `%`. So `12%` is 12.
   * @default none
   */
  readonly numberSymbols?: readonly string[];
}

export type DeclaredColumn = Column & ColumnOptions;

/** Columns by name, as a pipeline file declares them. */
export type Schema = Readonly<Record<string, TypeName | ColumnOptions>>;

export type TypeChangePolicy = 'rescue' | 'widen';

/** How values become columns. */
export interface SchemaRules {
  /** Absent when the schema is inferred. */
  readonly declared?: readonly DeclaredColumn[];
  /** The declared columns of a schema that is otherwise inferred. */
  readonly fixed?: readonly DeclaredColumn[];
  /** Absent for `rescue`. */
  readonly onTypeChange?: 'widen';
  /** A value that would be rescued rejects its row. */
  readonly strict?: boolean;
  /** Values that are null where they do not fit their column. */
  readonly nullWords?: readonly string[];
  /** Fields that are left out as they are read. */
  readonly drop?: readonly string[];
  /** Each `name=value` folder is a field of the records below it. */
  readonly pathColumns?: boolean;
  /** The field that takes a file's modification time. */
  readonly modifiedTimeColumn?: string;
}

/** The columns whose types the user gave. */
export const explicitColumnsOf = ({ declared, fixed = [] }: SchemaRules): readonly DeclaredColumn[] =>
  declared ?? fixed;

export const isExplicit = (name: string, rules: SchemaRules): boolean =>
  explicitColumnsOf(rules).some((column) => foldName(column.name) === foldName(name));

/** A column that a sink cannot do without. */
export interface RequiredColumn {
  readonly name: string;
  /**
   * The types that will do, the best first.
   * @default any
   */
  readonly types?: readonly TypeFamily[];
  /** The option that needs it, such as `partitionBy`. */
  readonly option: string;
  /**
   * An inferred schema may lack it until a file brings it. A declared one must have it.
   * @default false
   */
  readonly mayComeLater?: boolean;
}

/** What a sink needs of a schema. */
export interface SchemaRequirements {
  readonly columns?: readonly RequiredColumn[];
  /** Names that no column may have, each with the reason and the fix. Case is ignored. */
  readonly reservedNames?: readonly { readonly name: string; readonly reason: string }[];
  /** The most columns that it can hold, not counting the lineage columns. */
  readonly maxColumns?: number;
  /** Any other problems with these columns that adding columns could fix, each with the fix. */
  missing?(columns: readonly Column[]): string[];
  /** Any other problems with these columns that adding columns cannot fix, each with the fix. */
  conflicts?(columns: readonly Column[]): string[];
}

export const LINEAGE_COLUMNS: readonly Column[] = [
  { name: '_source', type: 'string' },
  { name: '_version', type: 'string' },
  { name: '_offset', type: 'int64' },
  { name: '_rescued', type: 'json' },
];

export const foldName = (name: string): string => name.normalize().toLowerCase();

/** The columns, each replaced by the override of its name, and then the other overrides. */
export function withOverrides<C extends Column>(columns: readonly C[], overrides: readonly C[]): C[] {
  return [...new Map([...columns, ...overrides].map((column) => [foldName(column.name), column])).values()];
}

export const isLineage = (name: string): boolean => LINEAGE_COLUMNS.some((column) => column.name === foldName(name));

/** The column that a field goes to. A file's own `_source` is kept beside ours. */
export const columnNameOf = (field: string): string => (isLineage(field) ? `${field}_2` : field);

export const isUsableName = (name: string): boolean =>
  name !== '' && name.length <= MAX_COLUMN_NAME_LENGTH && name.isWellFormed() && !name.includes('\0');

export const familyOf = (type: TypeName): TypeFamily => (type.startsWith('decimal') ? 'decimal' : (type as TypeFamily));

const WIDER: Partial<Record<TypeName, TypeName>> = { int64: 'float64', date: 'timestamp' };

export const widerTypeOf = (type: TypeName): TypeName | undefined => WIDER[type];

export const isWiderType = (type: TypeName): boolean => Object.values(WIDER).includes(type);

/** Zero digits for a type that is no decimal. */
export function digitsOf(type: string): { precision: number; scale: number } {
  const [, precision = 0, scale = 0] = DECIMAL.exec(type) ?? [];
  return { precision: Number(precision), scale: Number(scale) };
}

export function declareColumns(schema: Schema): DeclaredColumn[] {
  return Object.entries(schema).map(([name, value]) => {
    const options = typeof value === 'string' ? { type: value } : value;
    return { ...options, name, type: String(options?.type).replaceAll(' ', '').toLowerCase() as TypeName };
  });
}

export function isType(type: string): type is TypeName {
  const { precision, scale } = digitsOf(type);
  const isDecimal = precision >= 1 && precision <= MAX_PRECISION && scale <= precision;
  return isDecimal || PLAIN_TYPES.some((plain) => plain === type);
}

/** Whether a cast would give other text than the file had: 1.10 has become 1.1. */
export const isRespelt = (from: TypeName, to: string | undefined): boolean =>
  to === 'string' && (from === 'float64' || from === 'timestamp');
