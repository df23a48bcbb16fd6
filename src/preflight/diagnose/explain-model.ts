import { type UserError, userError } from '../../core/errors.js';
import type { ServedModel } from '../../core/server-facts.js';
import { printable } from '../../io/text.js';
import { evidenceOf, type FailureContext, isModelError, isRefusal } from '../probes/failure.js';
import { likelyModel, listNames } from '../probes/model-choice.js';
import { findListed } from '../probes/model-list.js';
import { preflightError } from '../settings.js';
import { shellWord } from './command-hint.js';

function isAboutModel({ replica, listing, turn, result }: FailureContext): boolean {
  const message = result.failure.message;
  const isNotFound = result.status === 404;
  if (isModelError(result)) return true;
  if (turn.model === '') return (isNotFound || isRefusal(result)) && /\bmodel\b/i.test(message);

  const models = listing?.models;
  if (!isNotFound || (models && findListed(models, turn.model))) return false;
  if (/\bmodel\b/i.test(message) && message.includes(turn.model)) return true;
  // A missing route also gives 404, but a server that lists models rarely lacks the usual route.
  const route = replica.endpoint.route ?? '/completions';
  const isUsualRoute = /^(\/v1)?(\/chat)?\/completions$/.test(route);
  const isOpenAi = /^openai-(chat|completions)$/.test(replica.plan.target.backend);
  return Boolean(models) && isUsualRoute && isOpenAi;
}

/** Names every model that is not listed, so that the user can correct them all at once. */
export function modelsNotListed(
  asked: readonly string[],
  models: readonly ServedModel[],
  evidence: string,
): UserError {
  if (models.length === 0) {
    const problem = 'The server has no models.';
    return preflightError('no-models', { problem, evidence, fix: 'Load a model on the server.' });
  }

  const wrong = asked.filter((name) => findListed(models, name) === undefined);
  const guesses = wrong.flatMap((name) => {
    const guess = likelyModel(name, models);
    const place = asked.length > 1 ? ` in place of ${shellWord(name)}` : '';
    return guess === null ? [] : [`Try --model ${shellWord(guess)}${place}`];
  });
  return preflightError('model-not-served', {
    problem: `The server has no model named ${wrong.map((name) => `"${printable(name)}"`).join(' or ')}.`,
    evidence,
    fix: guesses.join('\n') || 'Give --model one of those, or point --url at another server.',
  });
}

/** Explains a probe that failed because of its model's name; null for any other. */
export function explainModel(context: FailureContext): UserError | null {
  if (!isAboutModel(context)) return null;
  const { replica, listing, turn, result } = context;
  const models = listing?.models ?? null;
  const name = printable(turn.model);
  const evidence = evidenceOf(result);

  if (models !== null && findListed(models, turn.model) === undefined) {
    const asked = new Set([turn.model, ...replica.plan.target.models.map((model) => model.name)]);
    const source = listing?.reply ? `GET ${listing.reply.url}` : 'It';
    const listLine = `${source} lists: ${listNames(models)}`;
    return modelsNotListed([...asked], models, `${evidence}\n${listLine}`);
  }
  if (turn.model === '') {
    const problem = 'The server requires a model name, and does not list its models.';
    return userError('model-not-chosen', { problem, evidence, fix: 'Add --model NAME.' });
  }
  return preflightError('model-not-served', {
    problem:
      models === null
        ? `The server has no model named "${name}", and does not list its models.`
        : `The server lists "${name}", but does not serve it on this route.`,
    evidence,
    fix: 'Check --model, that the model has loaded, and that --backend matches its API.',
  });
}
