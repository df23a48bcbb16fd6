import { nowUs } from '../core/clock.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { printable } from '../io/text.js';
import { readInteger } from '../io/values.js';
import { clusterError, type Heartbeat } from './protocol.js';

export interface Member {
  readonly heartbeat: Heartbeat;
  readonly receivedUs: number;
}

/** Tracks joined and lost pods. A lost pod cannot rejoin, since its shard would be sent twice. */
export class Membership {
  private readonly members = new Map<number, Member>();
  private readonly losses = new Map<number, string>();
  private wrongTokens = 0;
  private lastRejectedAddress = '';

  constructor(readonly size: number) {}

  get indexes(): number[] {
    return Array.from({ length: this.size }, (_, index) => index);
  }

  member(index: number): Member | null {
    return this.members.get(index) ?? null;
  }

  /** Such as `Pod 2 (loadgen-2-x7k4p)`. */
  title(index: number): string {
    const name = this.member(index)?.heartbeat.name;
    return name === undefined ? `Pod ${index}` : `Pod ${index} (${name})`;
  }

  lossOf(index: number): string | null {
    return this.losses.get(index) ?? null;
  }

  /** A later reason replaces an earlier one: Kubernetes reports the cause after the timeout. */
  markLost(index: number, reason: string): void {
    this.losses.set(index, printable(reason));
  }

  /** Returns the parsed index. Throws if another pod holds it or this pod was declared lost. */
  admit(typedIndex: unknown, uid: unknown): number {
    const index = readInteger('index', typedIndex, 0, this.size - 1);
    const known = this.member(index)?.heartbeat.uid;
    if (known !== undefined && known !== uid) {
      const problem = `Another pod has already run shard ${index}, and no shard runs twice.`;
      throw clusterError('pod-replaced', { problem });
    }
    const loss = this.lossOf(index);
    if (loss === null) return index;
    throw clusterError('pod-lost', { problem: `The run went on without this pod: ${loss}.` });
  }

  recordHeartbeat(message: JsonObject): Heartbeat {
    const optional = <Value>(value: unknown): Value | null =>
      isJsonObject(value) ? (value as Value) : null;
    const heartbeat: Heartbeat = {
      index: this.admit(message.index, message.uid),
      uid: String(message.uid),
      name: printable(String(message.name), 253),
      node: message.node ? printable(String(message.node), 253) : null,
      run: readInteger('run', message.run, 0),
      isReady: message.isReady === true,
      progress: optional(message.progress),
      clock: optional(message.clock),
      ending: optional(message.ending),
    };
    this.members.set(heartbeat.index, { heartbeat, receivedUs: nowUs() });
    return heartbeat;
  }

  countWrongToken(address: string): void {
    this.wrongTokens++;
    this.lastRejectedAddress = address;
  }

  /** Null unless requests were refused for a wrong token. */
  describeWrongTokens(): string | null {
    if (this.wrongTokens === 0) return null;
    return `Calls refused for a wrong token: ${this.wrongTokens}, the last from ${this.lastRejectedAddress}.`;
  }
}
