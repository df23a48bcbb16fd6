import type { Command } from 'commander';
import { AIPERF_FLAGS } from '../../compat/aiperf/flags.js';
import { runAiperf } from '../../compat/aiperf/profile.js';
import { frontEnd } from '../../compat/front-end.js';

export const toolFlags = AIPERF_FLAGS;

export function command(): Command {
  return frontEnd('profile <flags>', runAiperf);
}
