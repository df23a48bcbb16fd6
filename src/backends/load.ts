import type { Backend } from '../core/backend.js';
import { UserError } from '../core/errors.js';
import type { Secrets, Target } from '../core/plan.js';
import { backendSettings } from './settings.js';

/** Builds the target's back end. Only that one's code is loaded, which keeps start-up short. */
export async function loadBackend(target: Target, secrets: Secrets): Promise<Backend> {
  const settings = backendSettings(target, secrets);
  switch (target.backend) {
    case 'openai-chat':
      return (await import('./openai.js')).openAiChat(settings);
    case 'openai-completions':
      return (await import('./openai.js')).openAiCompletions(settings);
    default:
      throw new UserError('unknown-backend', { problem: `Cannot load "${target.backend}".` });
  }
}
