import type { Command } from 'commander';
import { frontEnd } from '../../compat/front-end.js';
import { VLLM_FLAGS } from '../../compat/vllm/flags.js';
import { runVllm } from '../../compat/vllm/run.js';

export const toolFlags = VLLM_FLAGS;

export function command(): Command {
  return frontEnd('[bench serve] <flags>', runVllm);
}
