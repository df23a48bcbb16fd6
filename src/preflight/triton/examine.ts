import { modelInRoute } from '../../backends/catalog.js';
import { asList, asObject, asText } from '../../backends/frame.js';
import type { Plan } from '../../core/plan.js';
import type { Prober, SideReply } from '../../core/probe.js';
import type { ServedModel } from '../../core/server-facts.js';
import { grpcApi, httpApi, type TritonApi } from './api.js';
import { describeModel, modelNotes, tritonRefusal } from './model.js';

export type TritonFindings =
  | { readonly kind: 'unreachable'; readonly reply: SideReply }
  | {
      readonly kind: 'found';
      /** False while any model of the repository is not ready, even one that the run does not use. */
      readonly ready: boolean;
      /** Those that are ready; null when the server does not list its models. */
      readonly models: readonly ServedModel[] | null;
    };

async function openApi({ target }: Plan, prober: Prober, timeoutMs: number): Promise<TritonApi> {
  if (target.backend === 'triton-grpc') return grpcApi(prober, timeoutMs);
  const version = /\/versions\/[^/]+/.exec(target.endpoints[0]?.route ?? '')?.[0] ?? '';
  return httpApi(prober, timeoutMs, version);
}

/** Asks a Triton server, over HTTP or gRPC, whether it is ready and what it serves. */
export async function examineTriton(
  plan: Plan,
  prober: Prober,
  timeoutMs: number,
): Promise<TritonFindings> {
  const api = await openApi(plan, prober, timeoutMs);
  const { reply, value } = await api.readiness();
  if (value === null) return { kind: 'unreachable', reply };

  // The index has a row for each version of a model.
  const index = (await api.index()).value;
  const rows = asList(index?.models).map(asObject);
  const names = new Set(rows.filter((row) => row.state === 'READY').map((row) => asText(row.name)));
  const models = [...names].map((name) => ({ name, parent: null, contextLimit: null }));
  return { kind: 'found', ready: value.ready === true, models: index && models };
}

function modelNames({ target }: Plan): string[] {
  const names = target.models.map((model) => model.name).filter(Boolean);
  const routed = modelInRoute(target.endpoints[0]?.route ?? null);
  if (routed === null) return names;

  const other = names.find((name) => name !== routed);
  if (other === undefined) return [routed];
  throw tritonRefusal({
    problem: `--url sends every request to the model "${routed}", but --model names "${other}".`,
    fix: 'Give --url without the route and add --backend triton, or leave --model out.',
  });
}

/** Reads the tensors of the run's models into the dialect, from which requests are built. */
export async function learnTritonTensors(
  plan: Plan,
  prober: Prober,
  timeoutMs: number,
): Promise<Plan> {
  const { target } = plan;
  const api = await openApi(plan, prober, timeoutMs);
  const names = modelNames(plan);
  if (names.length === 0) {
    throw tritonRefusal({ problem: 'Triton needs the name of a model.', fix: 'Give --model.' });
  }

  const found = await Promise.all(names.map((name) => describeModel(name, api, target)));
  const triton = found.filter((model) => model !== null);
  const notes = found.flatMap((model, index) => modelNotes(names[index] ?? '', model, target));
  const dialect = triton.length === 0 ? target.dialect : { ...target.dialect, triton };
  return { ...plan, target: { ...target, dialect }, notes: [...plan.notes, ...notes] };
}
