import { Worker } from 'node:worker_threads';
import { isBackendName } from '../src/backends/catalog.js';
import type { Backend } from '../src/core/backend.js';
import { hasSessions, type Plan } from '../src/core/plan.js';
import { LONG_INPUT_TOKENS } from '../src/core/session-ramp.js';
import { sendsMedia } from '../src/workload/media/carried.js';
import type {
  BuilderSettings,
  PreparedRequest,
  Replies,
  RequestBuilder,
} from './request-builder.js';

export type BuilderCommand =
  | {
      readonly kind: 'build';
      readonly conversation: number;
      readonly turn: number;
      readonly replies: Replies;
    }
  | { readonly kind: 'forget'; readonly conversation: number };

export type BuilderAnswer = PreparedRequest | { readonly error: string };

/**
 * Whether `decode` is known to need nothing from `encode`. Other back ends may look for the prompt
 * in the reply, and users' own may share state between the two.
 */
export function ignoresPrompt({ target }: Plan, { stateless, carries }: Backend): boolean {
  const isChatOrStateless = stateless === true || carries?.includes('tools') === true;
  return isBackendName(target.backend) && isChatOrStateless;
}

export function needsThread(plan: Plan, backend: Backend): boolean {
  const isLong = hasSessions(plan) && plan.workload.inputTokens >= LONG_INPUT_TOKENS;
  return sendsMedia(plan) || (isLong && ignoresPrompt(plan, backend));
}

/**
 * Builds requests with media or a long context on a thread of their own, since making megabytes
 * would delay a worker's sends and reads. The worker receives each body without a copy.
 */
export class ThreadedBuilder implements RequestBuilder {
  readonly isThreaded = true;
  private readonly thread: Worker;
  /** The thread answers in order. */
  private readonly waiting: ((answer: BuilderAnswer) => void)[] = [];
  private failure: BuilderAnswer | null = null;

  constructor({ plan, secrets }: BuilderSettings) {
    this.thread = new Worker(new URL('./builder-thread.js', import.meta.url), {
      workerData: { plan, secrets },
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    });
    this.thread.on('message', (answer: BuilderAnswer) => this.waiting.shift()?.(answer));
    this.thread.on('error', ({ message }) => {
      this.failure = { error: message };
      for (const resolve of this.waiting.splice(0)) resolve(this.failure);
    });
  }

  async build(conversation: number, turn: number, replies: Replies): Promise<PreparedRequest> {
    this.post({ kind: 'build', conversation, turn, replies });
    const answer =
      this.failure ?? (await new Promise<BuilderAnswer>((resolve) => this.waiting.push(resolve)));
    if ('error' in answer) throw new Error(answer.error);
    return answer;
  }

  forget(conversation: number): void {
    this.post({ kind: 'forget', conversation });
  }

  async close(): Promise<void> {
    await this.thread.terminate();
  }

  private post(command: BuilderCommand): void {
    this.thread.postMessage(command);
  }
}
