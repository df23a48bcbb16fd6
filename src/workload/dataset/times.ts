import type { TimeUnit } from '../../core/workload.js';
import { unitInName } from './columns.js';
import { dateReader } from './dates.js';
import { NumberList } from './number-list.js';
import { toNumber } from './numbers.js';
import type { Row } from './row.js';
import { AmbiguousValue, BadRow, type DecimalMark, quoted } from './table.js';

export const UNIT_MS: Readonly<Record<TimeUnit, number>> = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };

/** What a trace's times are. */
export interface TimeFacts {
  readonly column: string;
  readonly areDates: boolean;
  /** Null when the file does not show it. */
  readonly unit: TimeUnit | null;
  /** Why that unit, such as `as in Mooncake traces`. */
  readonly reason: string;
  /** From the earliest row to the latest, in the file's own unit. */
  readonly span: number;
}

/** From 2001 to 2096, in milliseconds. */
const EPOCH_RANGE_MS = [1e12, 4e12] as const;

function namedUnit(column: string): TimeUnit | null {
  const ending = unitInName(column);
  if (ending === null) return null;
  if (ending.startsWith('s')) return 's';
  if (ending.startsWith('n')) return 'ns';
  return ending === 'us' || ending.startsWith('micro') ? 'us' : 'ms';
}

/** Gathers the time of each row. What they mean is known only when all have been seen. */
export class TimeColumn {
  private readonly readDate = dateReader();
  private readonly times = new NumberList();
  /** The other reading, once a date has had two. */
  private dayFirstTimes: NumberList | null = null;
  private firstDoubt = '';
  private first: { readonly row: Row; readonly isDate: boolean } | null = null;
  private hasFractions = false;

  constructor(private readonly mark: DecimalMark | null) {}

  add(row: Row, line: number): void {
    if (row.time === null) throw new BadRow('it has no time');
    const { column, value } = row.time;
    const mayBeDate = typeof value === 'string' && value.includes(':');
    const number = mayBeDate ? Number.NaN : toNumber(value, this.mark, false);
    const isDate = !Number.isFinite(number);
    const { monthFirst, dayFirst } = isDate
      ? this.readDate(String(value).trim())
      : { monthFirst: number, dayFirst: number };
    if (Number.isNaN(monthFirst) && Number.isNaN(dayFirst)) {
      throw new BadRow(`${quoted(column)} is ${quoted(value)}, neither a number nor a whole date`);
    }
    this.first ??= { row, isDate };
    if (isDate !== this.first.isDate) {
      throw new BadRow(`${quoted(column)} is ${quoted(value)}, unlike the times above it`);
    }

    if (monthFirst !== dayFirst && this.dayFirstTimes === null) {
      this.dayFirstTimes = new NumberList();
      for (const time of this.times.view()) this.dayFirstTimes.push(time);
      this.firstDoubt = `${quoted(value)} on line ${line}`;
    }
    this.times.push(monthFirst);
    this.dayFirstTimes?.push(dayFirst);
    this.hasFractions ||= !Number.isInteger(monthFirst);
  }

  /** Each row's time from the earliest, in the file's own unit. */
  finish(): { times: Float64Array; facts: TimeFacts } {
    const times = this.settle();
    const earliest = times.reduce((least, time) => Math.min(least, time), Number.POSITIVE_INFINITY);
    const unit = this.detectUnit(earliest);
    let span = 0;
    for (let row = 0; row < times.length; row++) {
      const time = (times[row] ?? 0) - earliest;
      times[row] = time;
      span = Math.max(span, time);
    }
    const column = this.first?.row.time?.column ?? '';
    return { times, facts: { column, areDates: this.first?.isDate ?? false, ...unit, span } };
  }

  /** Chooses between day first and month first, where the choice changes any gap. */
  private settle(): Float64Array {
    const readings = [
      this.times.view(),
      ...(this.dayFirstTimes ? [this.dayFirstTimes.view()] : []),
    ];
    const [one, other] = readings.filter((times) => !times.some(Number.isNaN));
    if (one !== undefined && other === undefined) return one;
    const shift = (row: number): number => (one?.[row] ?? 0) - (other?.[row] ?? 0);
    if (one?.every((_, row) => Math.abs(shift(row) - shift(0)) < 1)) return one;
    throw new AmbiguousValue(
      `dates such as ${this.firstDoubt} could have the day or the month first`,
      'Write the dates as YYYY-MM-DD.',
    );
  }

  private detectUnit(earliest: number): Pick<TimeFacts, 'unit' | 'reason'> {
    if (this.first?.isDate) return { unit: 'ms', reason: '' };
    const named = namedUnit(this.first?.row.time?.column ?? '');
    if (named !== null) return { unit: named, reason: 'as its name says' };

    const [least, most] = EPOCH_RANGE_MS;
    const isEpochIn = (unit: TimeUnit): boolean =>
      earliest * UNIT_MS[unit] >= least && earliest * UNIT_MS[unit] <= most;
    const epoch = (['s', 'ms', 'us', 'ns'] as const).find(isEpochIn);
    if (epoch !== undefined) return { unit: epoch, reason: 'since 1970, by their size' };

    const format = this.first?.row.format;
    if (format === 'BurstGPT') return { unit: 's', reason: 'as in BurstGPT' };
    // Traces with Mooncake's names but fractions are often in seconds.
    const isMooncake = format === 'Mooncake' && !this.hasFractions;
    return { unit: isMooncake ? 'ms' : null, reason: 'as in Mooncake' };
  }
}
