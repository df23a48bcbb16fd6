import type { Command } from 'commander';
import { frontEnd } from '../../compat/front-end.js';
import { SGLANG_FLAGS } from '../../compat/sglang/flags.js';
import { runSglang } from '../../compat/sglang/run.js';

export const toolFlags = SGLANG_FLAGS;

export function command(): Command {
  return frontEnd('[bench_serving | benchmark.server_traffic] <flags>', runSglang);
}
