import { inWorkload } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { ServerFacts } from '../core/server-facts.js';
import { asWorkload, tenantViews } from '../core/tenant.js';
import { smallestLimits } from './probes/context-limit.js';
import type { PreflightSettings } from './settings.js';

const OWN_SETTINGS =
  "A workload's flags give way to its own api-key, model, header and extra-body.";

type Check = (plan: Plan, secrets: Secrets, settings: PreflightSettings) => Promise<Plan>;

/** What is true of the server would otherwise be said once for each tenant. */
function withoutRepeats(notifier: Notifier): Notifier {
  const said = new Set<string>();
  const once = (message: string, say: () => void): void => {
    if (!said.has(message)) say();
    said.add(message);
  };
  return {
    note: (message) => once(message, () => notifier.note(message)),
    warn: (finding) => once(finding.message, () => notifier.warn(finding)),
    status: (message) => notifier.status(message),
  };
}

/** As in a mix of models, the smallest limits apply to all. */
function joinFacts(first: ServerFacts | null, second: ServerFacts | null): ServerFacts | null {
  if (first === null || second === null) return first ?? second;
  return { ...first, ...smallestLimits([first, second]) };
}

/** Makes a check under each key, model, header and body field that the run will send. */
export async function checkAsEachTenant(
  check: Check,
  given: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  if (!given.workload.parts.some((part) => part.identity)) return check(given, secrets, settings);

  const notifier = withoutRepeats(settings.notifier);
  let plan = given;
  for (const { name } of tenantViews(given, secrets)) {
    const view = asWorkload(plan, secrets, name);
    const { target, server } = await check(view.plan, view.secrets, {
      ...settings,
      notifier,
    }).catch((error: unknown) => Promise.reject(inWorkload(name, error, OWN_SETTINGS)));
    const { dialect, simulated } = target;
    const { models } = view.plan.target.models.length === 0 ? target : plan.target;
    plan = {
      ...plan,
      target: { ...plan.target, dialect, simulated, models },
      server: joinFacts(plan.server, server),
    };
  }
  return plan;
}
