/** How the idle server answers, which the replies under load are compared with. */

import type { AnswerCounts } from '../../core/answers.js';
import { nowUs } from '../../core/clock.js';
import { isLengthForced } from '../../core/output-limit.js';
import type { Plan, Secrets } from '../../core/plan.js';
import { type TenantView, tenantViews } from '../../core/tenant.js';
import type { Turn } from '../../core/turn.js';
import type { Workload } from '../../core/workload.js';
import { AnswerTally } from '../../results/metrics/answer-tally.js';
import { checkCode } from '../../workload/answers/codes.js';
import { examineCheck, examineReply } from '../../workload/answers/examine.js';
import { answerLimit, checkTarget, checkTurn } from '../../workload/answers/question.js';
import { type Replica, type Replicas, withReplicas } from '../replica.js';
import type { PreflightSettings } from '../settings.js';

/** More samples show a smaller rise, so they are sent for as long as `BUDGET_US` allows. */
const CHECKS = { least: 16, most: 100 };
const REPLIES = { least: 6, most: 100 };
const BUDGET_US = 10e6;
const MOST_FAILURES = 3;
/** These count down, through conversations that no run uses, so they warm no cache for the load. */
const FIRST_CONVERSATION = -2_000_000_000;

/** The replicas as each tenant reaches them, by `TenantView.name`. */
type TenantReplicas = ReadonlyMap<string | null, Replicas>;

function withTenantReplicas<Result>(
  [view, ...rest]: readonly TenantView[],
  settings: PreflightSettings,
  use: (replicas: TenantReplicas) => Promise<Result>,
): Promise<Result> {
  if (view === undefined) return use(new Map());
  return withReplicas(view.plan, view.secrets, settings, (replicas) =>
    withTenantReplicas(rest, settings, (others) => use(new Map(others).set(view.name, replicas))),
  );
}

/** Sends one request at a time, to each replica in turn. `send` returns whether it was answered. */
async function sample(
  tenants: TenantReplicas,
  workload: Workload,
  { least, most }: typeof CHECKS,
  send: (replica: Replica, first: Turn, count: number) => Promise<boolean>,
): Promise<void> {
  const untilUs = nowUs() + BUDGET_US;
  let failuresInRow = 0;
  for (let count = 0; count < most && (count < least || nowUs() < untilUs); count++) {
    const conversation = await workload.conversation(FIRST_CONVERSATION - count);
    const replicas = (tenants.get(conversation.workload) ?? tenants.get(null)) as Replicas;
    const replica = replicas[count % replicas.length] as Replica;
    const isAnswered = await send(replica, conversation.turn(0, []), count);
    failuresInRow = isAnswered ? 0 : failuresInRow + 1;
    if (failuresInRow === MOST_FAILURES) return;
  }
}

/** Each check is for the model of a conversation, so the models have their shares of the load. */
export function answerBaseline(
  plan: Plan,
  secrets: Secrets,
  workload: Workload,
  settings: PreflightSettings,
): Promise<AnswerCounts> {
  const { seed, target } = plan;
  const tally = new AnswerTally();

  const sendCheck = async (replica: Replica, first: Turn, count: number): Promise<boolean> => {
    const code = checkCode(seed, -1 - count, 0);
    const turn = checkTurn(first.model, code, answerLimit(target));
    const result = await replica.probe(checkTarget(replica.plan.target), turn);
    const check = examineCheck(result, result.text, seed, code);
    tally.addCheck(check);
    return check.state !== null;
  };
  const sendOwn = async (replica: Replica, first: Turn): Promise<boolean> => {
    const result = await replica.probe(replica.plan.target, first);
    const state = examineReply(result, result.text, seed, true);
    tally.replies[state ?? 'unanswered']++;
    return state !== null;
  };

  settings.notifier.status('Checking answers on the idle server, for a baseline.');
  return withTenantReplicas(
    tenantViews(plan, secrets),
    { ...settings, verbose: false },
    async (tenants) => {
      await sample(tenants, workload, CHECKS, sendCheck);
      if (!isLengthForced(target)) await sample(tenants, workload, REPLIES, sendOwn);
      return tally.toData();
    },
  );
}
