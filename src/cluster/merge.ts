/** Merges the run folders of hosts that each ran one `--shard` of a plan. */

import { existsSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { userError } from '../core/errors.js';
import { findingsIn } from '../core/finding.js';
import { isJsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { formatMs, printable } from '../io/text.js';
import { planIdentity } from '../options/identity.js';
import { scrapesFile } from '../results/store/blocks.js';
import { planFile, shardFolder, shardsFolder } from '../results/store/layout.js';
import { createRunFolder } from '../results/store/new-folder.js';
import { listShards, readPlan, type StoredShard } from '../results/store/run-folder.js';
import { rebuildRun, saveSummary } from '../run/finish.js';
import { NOTABLE_MISALIGNMENT_MS } from './record.js';

/** A share of the run's duration. A wider spread of start times makes the result untrustworthy. */
const TOLERATED_SPREAD = 0.05;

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
  const identity = ({ plan }: SourceRun): unknown => ({ ...planIdentity(plan), slos: plan.slos });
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

/** The first plan, with the preflight findings of all hosts. */
function mergedPlan(first: SourceRun, sources: readonly SourceRun[]): Plan {
  const findings = sources.flatMap(({ plan }) => plan.findings);
  const distinct = new Map(findings.map((finding) => [finding.message, finding]));
  const simulated = sources.some(({ plan }) => plan.target.simulated);
  const target = { ...first.plan.target, simulated };
  const scraping = sources.find(({ folder }) => existsSync(scrapesFile(folder)))?.plan.scraping;
  return { ...first.plan, target, scraping, findings: [...distinct.values()] };
}

async function mergeShards(out: string, storedShards: readonly StoredShard[]): Promise<Summary> {
  for (const { path, host } of storedShards) {
    await cp(path, shardFolder(out, host.shard.index), { recursive: true, dereference: true });
  }
  const starts = storedShards.map(({ host }) => Date.parse(host.startedAt));
  const spreadMs = Math.max(...starts) - Math.min(...starts);
  const message =
    `By their own clocks, the hosts started up to ${formatMs(spreadMs)} apart, yet rates and ` +
    'throughput are added up as if they had started together. Give each the same --start-at.';
  const isApart = spreadMs > NOTABLE_MISALIGNMENT_MS;
  const findings = findingsIn({ 'shards-not-together': isApart && message });

  const summary = await rebuildRun(out, { isJoined: true, findings });
  const isDistorted = spreadMs > (summary.duration_s ?? 0) * 1000 * TOLERATED_SPREAD;
  if (!isApart || !isDistorted) return summary;
  const untrusted = { ...summary, verdict: { ...summary.verdict, trustworthy: false } };
  return saveSummary(out, untrusted);
}

/** Writes one ordinary run folder. The source folders are not changed. */
export async function mergeRuns(
  folders: readonly string[],
  out: string,
): Promise<{ plan: Plan; summary: Summary }> {
  const sources: SourceRun[] = [];
  for (const folder of folders) {
    sources.push({ folder, plan: await readPlan(folder), storedShards: await listShards(folder) });
  }
  const [first, ...others] = sources as [SourceRun, ...SourceRun[]];
  checkSamePlan(first, others);
  checkDistinctShards(sources);

  const plan = mergedPlan(first, sources);
  await createRunFolder(out, plan);
  try {
    // Every host that scraped saw the same server, so one copy is kept.
    const scrapes = folders.map(scrapesFile).find((path) => existsSync(path));
    if (scrapes !== undefined) await cp(scrapes, scrapesFile(out));
    const storedShards = sources.flatMap((source) => source.storedShards);
    return { plan, summary: await mergeShards(out, storedShards) };
  } catch (error) {
    for (const path of [shardsFolder(out), scrapesFile(out), planFile(out)])
      await rm(path, { recursive: true, force: true });
    throw error;
  }
}
