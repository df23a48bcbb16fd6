/** Dates as people spell them. One without a zone is taken as UTC: only the gaps matter. */

/** Epoch milliseconds under each reading of a date such as 03/04/2024; NaN where there is none. */
export interface DateReadings {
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

/** Reads the dates of one column. The rows of a trace mostly share their day, so it is kept. */
export function dateReader(): (text: string) => DateReadings {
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
