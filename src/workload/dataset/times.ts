import type { TimeUnit } from '../../core/workload.js';
import { unitInName } from './columns.js';
import { NumberList } from './number-list.js';
import { toNumber } from './numbers.js';
import type { Row } from './row.js';
import { AmbiguousValue, BadRow, type DecimalMark, quoted } from './table.js';

/** Epoch milliseconds for each interpretation of a date such as 03/04/2024; NaN where invalid. */
interface DateReadings {
  readonly monthFirst: number;
  readonly dayFirst: number;
}

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const CLOCK =
  /(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]\.?m\.?)?\s*(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?$/i;

function dayMs(year: string, month: number, day: string): number {
  const fullYear = year.length === 2 ? 2000 + Number(year) : Number(year);
  const ms = Date.UTC(fullYear, month - 1, Number(day));
  const isReal = month >= 1 && month <= 12 && new Date(ms).getUTCDate() === Number(day);
  return isReal && (year.length === 2 || year.length === 4) ? ms : Number.NaN;
}

function both(ms: number): DateReadings {
  return { monthFirst: ms, dayFirst: ms };
}

function readDay(text: string): DateReadings {
  const bare = text.replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s*/i, '');
  const parts = bare
    .replace(/(?<=\d)(st|nd|rd|th)\b/i, '')
    .split(/[\s,./-]+/)
    .filter(Boolean);
  const [first = '', second = '', third = ''] = parts;
  if (parts.length !== 3) return both(Number.NaN);

  const named = (part: string): number => MONTHS.indexOf(part.slice(0, 3).toLowerCase()) + 1;
  if (/^\d{4}$/.test(first)) return both(dayMs(first, named(second) || Number(second), third));
  if (named(first) > 0) return both(dayMs(third, named(first), second));
  if (named(second) > 0) return both(dayMs(third, named(second), first));

  const dayFirst = dayMs(third, Number(second), first);
  if (bare.includes('.')) return both(dayFirst);
  return { monthFirst: dayMs(third, Number(first), second), dayFirst };
}

function clockMs(clock: RegExpExecArray): number {
  const [, hours, minutes, seconds = '0', half, sign, zoneHours = 0, zoneMinutes = 0] = clock;
  const second = Number(seconds.replace(',', '.'));
  if (Number(hours) > (half ? 12 : 24) || Number(minutes) > 59 || second >= 61) return Number.NaN;
  const hour = half ? (Number(hours) % 12) + (/^p/i.test(half) ? 12 : 0) : Number(hours);
  const zone = (Number(zoneHours) * 60 + Number(zoneMinutes)) * (sign === '-' ? -1 : 1);
  return ((hour * 60 + Number(minutes) - zone) * 60 + second) * 1000;
}

/**
 * Parses the dates of one column, caching the last day since most rows share it. A date without a
 * zone is taken as UTC: only the gaps matter.
 */
function dateReader(): (text: string) => DateReadings {
  let lastText = '';
  let lastDay = both(Number.NaN);
  return (text) => {
    const clock = text.length <= 64 ? CLOCK.exec(text) : null;
    const dayText = text.slice(0, clock?.index ?? 64);
    if (dayText !== lastText) lastDay = readDay(dayText);
    lastText = dayText;
    const ms = clock === null ? 0 : clockMs(clock);
    return { monthFirst: lastDay.monthFirst + ms, dayFirst: lastDay.dayFirst + ms };
  };
}

export const UNIT_MS: Readonly<Record<TimeUnit, number>> = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };

/** Describes a trace's time column. */
export interface TimeFacts {
  readonly column: string;
  readonly areDates: boolean;
  /** Null when the file does not show it. */
  readonly unit: TimeUnit | null;
  /** Why that unit, such as `as in Mooncake traces`. */
  readonly reason: string;
  /** From the earliest row to the latest, in the file's own unit. */
  readonly span: number;
  /** Whether the numbers look like dates that a spreadsheet saved as days since 1900. */
  readonly mayBeDays: boolean;
}

/** From 2001 to 2096, in milliseconds. */
const EPOCH_RANGE_MS = [1e12, 4e12] as const;

/** From 2009 to 2036, in a spreadsheet's days. */
const SPREADSHEET_DAYS = [40_000, 50_000] as const;

function namedUnit(column: string): TimeUnit | null {
  const ending = unitInName(column);
  if (ending === null) return null;
  if (ending.startsWith('s')) return 's';
  if (ending.startsWith('n')) return 'ns';
  return ending === 'us' || ending.startsWith('micro') ? 'us' : 'ms';
}

/** The unit in which a number is a recent time since 1970, if there is one. */
export function epochUnit(time: number): TimeUnit | undefined {
  const [least, most] = EPOCH_RANGE_MS;
  const units = ['s', 'ms', 'us', 'ns'] as const;
  return units.find((unit) => time * UNIT_MS[unit] >= least && time * UNIT_MS[unit] <= most);
}

type TimedRow = Pick<Row, 'time' | 'format'>;

/** Collects each row's time. The unit and date order can be decided only after the last row. */
export class TimeColumn {
  private readonly readDate = dateReader();
  private readonly times = new NumberList();
  /** The day-first interpretation, kept from the first ambiguous date on. */
  private dayFirstTimes: NumberList | null = null;
  private firstAmbiguous = '';
  private first: { readonly row: TimedRow; readonly isDate: boolean } | null = null;
  private hasFractions = false;

  constructor(private readonly mark: DecimalMark | null) {}

  add(row: TimedRow, line: number): void {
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
      this.firstAmbiguous = `${quoted(value)} on line ${line}`;
    }
    this.times.push(monthFirst);
    this.dayFirstTimes?.push(dayFirst);
    this.hasFractions ||= !Number.isInteger(monthFirst);
  }

  /** Each row's time from the earliest, in the file's own unit. */
  finish(): { times: Float64Array; facts: TimeFacts } {
    const times = this.resolveDateOrder();
    const earliest = times.reduce((least, time) => Math.min(least, time), Number.POSITIVE_INFINITY);
    const unit = this.detectUnit(earliest);
    let span = 0;
    for (let row = 0; row < times.length; row++) {
      const time = (times[row] ?? 0) - earliest;
      times[row] = time;
      span = Math.max(span, time);
    }
    const column = this.first?.row.time?.column ?? '';
    const areDates = this.first?.isDate ?? false;
    const [firstDay, lastDay] = SPREADSHEET_DAYS;
    const mayBeDays = this.hasFractions && earliest >= firstDay && earliest + span <= lastDay;
    return { times, facts: { column, areDates, ...unit, span, mayBeDays } };
  }

  /** Chooses between day first and month first, where the choice changes any gap. */
  private resolveDateOrder(): Float64Array {
    const readings = [
      this.times.view(),
      ...(this.dayFirstTimes ? [this.dayFirstTimes.view()] : []),
    ];
    const [one, other] = readings.filter((times) => !times.some(Number.isNaN));
    if (one !== undefined && other === undefined) return one;
    const shift = (row: number): number => (one?.[row] ?? 0) - (other?.[row] ?? 0);
    if (one?.every((_, row) => Math.abs(shift(row) - shift(0)) < 1)) return one;
    throw new AmbiguousValue(
      `dates such as ${this.firstAmbiguous} could have the day or the month first`,
      'Write the dates as YYYY-MM-DD.',
    );
  }

  private detectUnit(earliest: number): Pick<TimeFacts, 'unit' | 'reason'> {
    if (this.first?.isDate) return { unit: 'ms', reason: '' };
    const named = namedUnit(this.first?.row.time?.column ?? '');
    if (named !== null) return { unit: named, reason: 'as its name says' };

    const epoch = epochUnit(earliest);
    if (epoch !== undefined) return { unit: epoch, reason: 'since 1970, by their size' };

    const format = this.first?.row.format;
    if (format === 'BurstGPT' || format === 'Bailian')
      return { unit: 's', reason: `as in ${format}` };
    if (format === 'AIPerf multi-turn') return { unit: 'ms', reason: 'as in AIPerf' };
    // Traces with Mooncake's names but fractions are often in seconds.
    const isMooncake = format === 'Mooncake' && !this.hasFractions;
    return { unit: isMooncake ? 'ms' : null, reason: 'as in Mooncake' };
  }
}
