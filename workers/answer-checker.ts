import { loadBackend } from '../src/backends/load.js';
import type { CheckRecord, ReplyState } from '../src/core/answers.js';
import { isLengthForced } from '../src/core/output-limit.js';
import type { Endpoint } from '../src/core/plan.js';
import { keyedRandom } from '../src/core/random.js';
import type { Observation } from '../src/core/record.js';
import { type Redact, replyRedactor } from '../src/core/secrets.js';
import type { OutgoingRequest } from '../src/core/transport.js';
import type { Turn } from '../src/core/turn.js';
import { Reply } from '../src/engine/exchange/reply.js';
import { addSecrets, encodeTurn } from '../src/engine/exchange/request.js';
import { checkCode } from '../src/workload/answers/codes.js';
import { examineCheck, examineReply, isJudgeable } from '../src/workload/answers/examine.js';
import { answerLimit, checkTarget, checkTurn } from '../src/workload/answers/question.js';
import {
  type BuilderSettings,
  loadTenants,
  type PreparedRequest,
  type Tenant,
  type Tenants,
} from './request-builder.js';

export interface PreparedCheck {
  readonly request: OutgoingRequest;
  readonly reply: Reply;
  examine(observation: Observation): CheckRecord;
}

/** Examines a worker's replies, and builds the checks that follow some of them. */
export class AnswerChecker {
  private readonly isForced: boolean;
  private readonly outputTokens: number;
  private readonly redact: Redact;

  private constructor(
    private readonly settings: BuilderSettings,
    private readonly run: Tenant,
    private readonly tenants: Tenants,
  ) {
    const { target } = settings.plan;
    this.isForced = isLengthForced(target);
    this.outputTokens = answerLimit(target);
    this.redact = replyRedactor(settings.secrets, run.backend);
  }

  static async open(settings: BuilderSettings): Promise<AnswerChecker> {
    const { plan, secrets } = settings;
    const backend = await loadBackend(checkTarget(plan.target), secrets);
    return new AnswerChecker(
      settings,
      { backend, secrets },
      await loadTenants(settings, checkTarget),
    );
  }

  examine({ turn, kept }: Reply, observation: Observation): ReplyState | null {
    const isJudged = !this.isForced && isJudgeable(turn);
    return examineReply(observation, kept?.all ?? '', this.settings.plan.seed, isJudged);
  }

  /** The check that follows this request, for the same tenant, model and replica, or null. */
  checkAfter({ turn: followed, replica, workload }: PreparedRequest): PreparedCheck | null {
    if (!this.isFollowed(followed)) return null;
    const { backend, secrets } = this.tenants.get(workload) ?? this.run;
    const { seed, target } = this.settings.plan;
    const code = checkCode(seed, followed.conversation, followed.turn);
    const id = `check-${followed.conversation}-${followed.turn}`;
    const headers = target.requestIdHeader === null ? undefined : { [target.requestIdHeader]: id };
    const turn = { ...checkTurn(followed.model, code, this.outputTokens), headers };

    const wire = encodeTurn(backend, target.endpoints[replica] as Endpoint, turn);
    const reply = new Reply(backend, turn, true);
    return {
      request: addSecrets(wire, secrets, backend),
      reply,
      examine: (ended) => examineCheck(ended, this.redact(reply.kept?.all ?? ''), seed, code),
    };
  }

  /** Drawn, since every nth request could always be that of one worker, model or replica. */
  private isFollowed({ conversation, turn }: Turn): boolean {
    const { seed, answers } = this.settings.plan;
    if (conversation < 0) return false;
    if (conversation === 0 && turn === 0) return true;
    return keyedRandom(seed, 'check', conversation, turn)() < (answers?.share ?? 0);
  }
}
