import { EXIT, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Endpoint } from '../../core/plan.js';
import type { Prober } from '../../core/probe.js';
import { endpointUrl } from '../../core/url.js';
import { openProber } from '../../engine/exchange/prober.js';
import { counted, printable } from '../../io/text.js';
import { waitUntil } from '../../io/wait.js';
import { readTarget } from '../../options/target.js';
import { SIMULATOR_KIND } from '../../preflight/probes/model-list.js';
import { checkFormat } from '../../results/store/json-file.js';
import type { LoggedRequest } from '../../sim/accounting.js';
import { startSimulator } from '../../sim/launch.js';
import type { CalibrateSettings } from './settings.js';

/** A log of this many requests still fits in one reply. */
export const MAX_LOGGED = 200_000;
const STATS_FORMAT = 1;
const TIMEOUT_MS = 15_000;
const POLL_MS = 20;
const START_SIMULATOR_FIX =
  'Start `loadgen sim --host 0.0.0.0` on another host and give its URL, or leave --url out.';

/** Simulator flags: all streams get a token on each tick, as in batching, and nothing queues. */
function steppedTiming(itlMs: number): string[] {
  return [
    ...[`--step-time=${itlMs}ms`, '--batch-cost=0', '--prefill-cost=0'],
    ...['--max-batch=1000000', '--step-tokens=1000000000', '--context=10000000'],
    ...['--kv-tokens=1000000000', '--block-size=4096', '--no-prefix-cache'],
  ];
}

/** Reads the simulator's statistics and its log of when requests arrived and tokens were sent. */
export class SimulatorClient {
  /** Without secrets. */
  readonly shownUrl: string;
  model = '';
  private readonly prober: Prober;
  private isRecording = false;

  private constructor(
    readonly url: string,
    private readonly stop: () => Promise<void>,
  ) {
    const { target, secrets } = readTarget({ url });
    const endpoint = target.endpoints[0] as Endpoint;
    this.shownUrl = endpointUrl(endpoint);
    this.prober = openProber(target, secrets, endpoint);
  }

  /** Sends only GET requests until the server is known to be an idle simulator. */
  static async open({ url, itlMs }: CalibrateSettings): Promise<SimulatorClient> {
    const simulator =
      url === null ? await startSimulator(steppedTiming(itlMs)) : { url, async stop() {} };
    const client = new SimulatorClient(simulator.url, simulator.stop);
    try {
      await client.identify();
      return client;
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  async cpuTime(): Promise<{ cpuS: number; busyS: number }> {
    const stats = await this.call('/sim/stats');
    return { cpuS: Number(stats.cpu_s), busyS: Number(stats.busy_s) };
  }

  async startLog(): Promise<void> {
    await this.call('/sim/record', { limit: MAX_LOGGED });
    this.isRecording = true;
  }

  /** A request is logged when it ends, so this first waits for the simulator to be idle. */
  async takeLog(): Promise<readonly LoggedRequest[]> {
    const isIdle = async (): Promise<boolean> => (await this.call('/sim/stats')).open === 0;
    await waitUntil(isIdle, { intervalMs: POLL_MS, timeoutMs: TIMEOUT_MS });
    return (await this.call('/sim/requests')).requests as LoggedRequest[];
  }

  async close(): Promise<void> {
    if (this.isRecording) await this.call('/sim/record', { limit: 0 }).catch(() => {});
    await this.prober.close();
    await this.stop();
  }

  private async identify(): Promise<void> {
    const stats = await this.call('/sim/stats');
    const { open } = checkFormat(`${this.shownUrl}/sim/stats`, stats, STATS_FORMAT);
    if (open !== 0) {
      const explanation = {
        problem: `The simulator at ${this.shownUrl} is serving ${counted(Number(open), 'request')} of another client.`,
        fix: 'Wait for that load to end, or start a simulator for this alone.',
      };
      throw userError('simulator-busy', explanation, EXIT.failed);
    }
    const { data } = await this.call('/v1/models');
    this.model = String(Array.isArray(data) ? data[0]?.id : '');
  }

  private async call(route: string, body?: JsonObject): Promise<JsonObject> {
    const method = body === undefined ? 'GET' : 'POST';
    const request = { route, method, body: body && JSON.stringify(body), timeoutMs: TIMEOUT_MS };
    const { status, headers, text, failure } = await this.prober.fetch(request);
    const isSimulator = headers.server === SIMULATOR_KIND;
    const value = tryParseJson(text);
    if (isSimulator && failure === null && isJsonObject(value)) return value;

    if (status !== null && !isSimulator) {
      throw userError('not-a-simulator', {
        problem: `${this.shownUrl} is not a loadgen simulator, and calibration loads nothing else.`,
        evidence: `${method} ${route} gave status ${status}, without the header "server: ${SIMULATOR_KIND}".`,
        fix: START_SIMULATOR_FIX,
      });
    }
    const explanation = {
      problem: `No simulator answers at ${this.shownUrl}.`,
      evidence: `${method} ${route}: ${printable(failure?.message ?? text)}`,
      fix:
        this.model === ''
          ? START_SIMULATOR_FIX
          : 'Check that it is still running, and calibrate again.',
    };
    throw userError('simulator-failed', explanation, EXIT.failed);
  }
}
