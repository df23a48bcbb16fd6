/** The parts of the mean TTFT, for the terminal and the HTML report. */
import { type Summary, TTFT_PARTS, type TtftBreakdown, type TtftPart } from '../core/summary.js';
import { counted, formatMs, formatShare } from '../io/text.js';

const NAMES: Readonly<Record<TtftPart, string>> = {
  client_wait: 'client wait',
  connect: 'connection',
  upload: 'upload',
  round_trip: 'round trip',
  server_load: 'model load',
  server_queue: 'server queue',
  server_prefill: 'prefill',
  unexplained: 'unexplained',
};

function measuredParts(breakdown: TtftBreakdown): (readonly [name: string, ms: number])[] {
  return TTFT_PARTS.flatMap((part) => {
    const ms = breakdown[part];
    return ms === null ? [] : [[NAMES[part], ms] as const];
  });
}

export function isServerTimed({ server_queue, server_prefill }: TtftBreakdown): boolean {
  return (server_queue ?? server_prefill) !== null;
}

/** What the unexplained time can be, given what the server left out. */
export function describeUnexplained({ server_queue, server_prefill }: TtftBreakdown): string {
  const unreported = [server_queue === null && 'queue', server_prefill === null && 'prefill'];
  const names = unreported.filter(Boolean).join(' and ');
  const rest = names === '' ? '' : `, and its ${names}, which it does not report`;
  return `Unexplained time is any gateway, the server's parsing and tokenizing${rest}.`;
}

export function describeTtftParts(breakdown: TtftBreakdown, { latency_ms }: Summary): string {
  const { requests, total } = breakdown;
  const isAll = requests === latency_ms.ttft?.count;
  const basis = isAll ? '' : `, for the ${counted(requests, 'request')} that the server timed`;
  const parts = measuredParts(breakdown).map(([name, ms]) => `${name} ${formatMs(ms)}`);
  return `Mean ${formatMs(total)} from due${basis}: ${parts.join(', ')}. ${describeUnexplained(breakdown)}`;
}

export function ttftPartRows(breakdown: TtftBreakdown): string[][] {
  const { total, requests } = breakdown;
  const rows = [...measuredParts(breakdown), ['TTFT from due', total] as const].map(
    ([name, ms]) => [name, formatMs(ms), formatShare(total && ms / total)],
  );
  return [[`Part, over ${counted(requests, 'request')}`, 'mean', 'share'], ...rows];
}
