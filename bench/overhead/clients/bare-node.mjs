import { fileURLToPath } from 'node:url';
import { parseJsonLines } from '../../support/json-lines.mjs';
import { nodeFlags } from './node-flags.mjs';

const PROGRAM = fileURLToPath(new URL('../bare-node.mjs', import.meta.url));

export const bareNode = {
  name: 'bare-node',
  overheadSeconds: 0.5,
  setUp: async () => ({ version: process.versions.node }),

  command({ load, server }) {
    const settings = { ...load, port: new URL(server.url).port, caFile: server.caFile };
    return {
      program: process.execPath,
      args: [...nodeFlags(load), PROGRAM, JSON.stringify(settings)],
    };
  },

  read: (_job, stdout) => ({ rows: parseJsonLines(stdout) }),
};
