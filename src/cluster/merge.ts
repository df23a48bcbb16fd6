/** Merges the run folders of hosts that each ran one `--shard` of a plan. */

import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { userError } from '../core/errors.js';
import { type Finding, findingsIn } from '../core/finding.js';
import { isJsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { formatMs, printable } from '../io/text.js';
import { planIdentity } from '../options/identity.js';
import { scrapesFile } from '../results/store/blocks.js';
import { unreadableShards } from '../results/store/damage.js';
import { damagedFile } from '../results/store/json-file.js';
import { shardFolder } from '../results/store/layout.js';
import { createRunAtomically } from '../results/store/new-folder.js';
import { listShards, readPlan, type StoredShard } from '../results/store/run-folder.js';
import { rebuildRun, startSpreadMs } from '../run/finish.js';
import { NOTABLE_MISALIGNMENT_MS } from './record.js';

interface SourceRun {
  readonly folder: string;
  readonly plan: Plan;
  readonly storedShards: readonly StoredShard[];
}

function differences(first: unknown, second: unknown, path = ''): string[] {
  if (isDeepStrictEqual(first, second)) return [];
  const isWalkable = (value: unknown): value is Record<string, unknown> =>
    isJsonObject(value) || (Array.isArray(value) && value.some(isJsonObject));
  if (!isWalkable(first) || !isWalkable(second)) {
    const shown = (value: unknown): string => printable(JSON.stringify(value ?? null), 80);
    const values = `${shown(first)} in the first and ${shown(second)} in the second`;
    return [`${printable(path)} is ${values}.`];
  }
  const keys = [...new Set([...Object.keys(first), ...Object.keys(second)])];
  return keys.flatMap((key) => differences(first[key], second[key], path ? `${path}.${key}` : key));
}

function checkSamePlan(first: SourceRun, others: readonly SourceRun[]): void {
  const identity = ({ plan }: SourceRun): unknown => ({
    ...planIdentity(plan),
    slos: plan.slos,
    floors: plan.floors,
    wrongAnswers: plan.answers?.limit,
  });
  for (const other of others) {
    const found = differences(identity(first), identity(other));
    if (found.length === 0) continue;
    throw userError('different-plans', {
      problem: `${first.folder} and ${other.folder} are runs of different plans.`,
      evidence: found.slice(0, 5).join('\n'),
      fix: 'Give every host the same flags and --seed. To set runs side by side, use loadgen compare.',
    });
  }
}

function checkDistinctShards(sources: readonly SourceRun[]): void {
  const shards = sources.flatMap(({ folder, storedShards }) =>
    storedShards.map(({ host }) => ({ folder, ...host.shard })),
  );
  const fix =
    'Give each host its own --shard I/N, with I from 0 and one N, and name each folder once.';
  for (const shard of shards) {
    const clash = shards.find(
      (other) => other !== shard && (other.index === shard.index || other.count !== shard.count),
    );
    if (clash === undefined) continue;
    const isRepeat = clash.count === shard.count;
    const problem = isRepeat
      ? `Shard ${shard.index}/${shard.count} is in both ${shard.folder} and ${clash.folder}.`
      : `${shard.folder} is one of ${shard.count} shards, and ${clash.folder} one of ${clash.count}.`;
    throw userError(isRepeat ? 'repeated-shard' : 'different-plans', { problem, fix });
  }
  if (shards.length > 0) return;
  throw userError('not-a-run', { problem: 'None of these runs got as far as sending load.' });
}

function startFindings(sources: readonly SourceRun[]): Finding[] {
  const spreadMs = startSpreadMs(sources.flatMap(({ storedShards }) => storedShards));
  const message =
    `By their own clocks, the hosts started up to ${formatMs(spreadMs)} apart, yet rates and ` +
    'throughput are added up as if they had started together. Give each the same --start-at.';
  return findingsIn({ 'shards-not-together': spreadMs > NOTABLE_MISALIGNMENT_MS && message });
}

/** The first plan, with every host's findings. They are kept here for a rebuild of the summary. */
function mergedPlan(first: SourceRun, sources: readonly SourceRun[]): Plan {
  const findings = sources
    .flatMap(({ plan }) => plan.findings)
    .filter(({ code }) => code !== 'shards-not-together');
  const distinct = new Map(findings.map((finding) => [finding.message, finding]));
  const simulated = sources.some(({ plan }) => plan.target.simulated);
  const target = { ...first.plan.target, simulated };
  const scraping = sources.find(({ folder }) => existsSync(scrapesFile(folder)))?.plan.scraping;
  return {
    ...first.plan,
    target,
    scraping,
    findings: [...distinct.values(), ...startFindings(sources)],
  };
}

async function openSource(folder: string): Promise<SourceRun> {
  const plan = await readPlan(folder);
  const [fault] = await unreadableShards(folder);
  if (fault !== undefined) throw damagedFile(folder, fault.replace(/\.$/, ''));
  return { folder, plan, storedShards: await listShards(folder) };
}

async function copySources(sources: readonly SourceRun[], out: string): Promise<void> {
  // Every host that scraped saw the same server, so one copy is kept.
  const scrapes = sources.map(({ folder }) => scrapesFile(folder)).find((path) => existsSync(path));
  if (scrapes !== undefined) await cp(scrapes, scrapesFile(out), { dereference: true });
  for (const { path, host } of sources.flatMap(({ storedShards }) => storedShards)) {
    await cp(path, shardFolder(out, host.shard.index), { recursive: true, dereference: true });
  }
}

/** Writes one ordinary run folder, whole or not at all. The source folders are not changed. */
export async function mergeRuns(
  folders: readonly string[],
  out: string,
): Promise<{ plan: Plan; summary: Summary }> {
  const sources: SourceRun[] = [];
  for (const folder of folders) sources.push(await openSource(folder));
  const [first, ...others] = sources as [SourceRun, ...SourceRun[]];
  checkSamePlan(first, others);
  checkDistinctShards(sources);

  const plan = mergedPlan(first, sources);
  const summary = await createRunAtomically(out, plan, async (staging) => {
    await copySources(sources, staging);
    return rebuildRun(staging, { isJoined: true });
  });
  // No preflight has shown the plan's findings, so the plan that is presented has none.
  return { plan: { ...plan, findings: [] }, summary };
}
