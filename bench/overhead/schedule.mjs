import { CLIENTS } from './clients/catalog.mjs';
import { GROUP_NAMES, idealSeconds, LOADS } from './loads.mjs';

function requireKnown(flag, asked, known) {
  const unknown = asked?.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new Error(`${flag} has no "${unknown}". Choose from: ${known.join(', ')}`);
}

function chooseLoads({ loads: names, requests, scale }) {
  requireKnown('--loads', names, [...GROUP_NAMES, ...LOADS.map(({ name }) => name)]);
  const isChosen = (load) =>
    names ? names.includes(load.name) || names.includes(load.group) : !load.onlyWhenNamed;
  return LOADS.filter(isChosen).map((load) => ({
    ...load,
    requests: requests ?? Math.ceil(load.requests * scale),
  }));
}

/** A Python peer that is asked for by name also runs the shapes, which take it many minutes. */
function chooseClients(load, names) {
  const runs = (client) => load.clients.includes(client.name);
  if (!names) return CLIENTS.filter(runs);
  return CLIENTS.filter(
    (client) => names.includes(client.name) && (runs(client) || load.group === 'shapes'),
  );
}

/**
 * The trials in order: every load once, then every load again. The clients of a load run back to
 * back, each repeat starting with another, so that drift in the machine favours none.
 */
export function scheduleTrials(options) {
  requireKnown(
    '--clients',
    options.clients,
    CLIENTS.map(({ name }) => name),
  );
  const trials = [];
  for (let repeat = 0; repeat < options.repeats; repeat++) {
    for (const load of chooseLoads(options)) {
      const clients = chooseClients(load, options.clients);
      const first = repeat % clients.length;
      const rotated = [...clients.slice(first), ...clients.slice(0, first)];
      const due = rotated.filter(
        (client) => !client.python || repeat < (options.pythonRepeats ?? options.repeats),
      );
      trials.push(...due.map((client) => ({ client, load })));
    }
  }
  if (trials.length === 0) throw new Error('None of those clients runs any of those loads.');
  return trials;
}

export function estimateSeconds({ client, load }) {
  return idealSeconds(load) + client.overheadSeconds;
}
