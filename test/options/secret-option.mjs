/** Preloaded into the CLI, this adds one entry to the option table, as a contributor would. */
import { integerIn, readText } from '../../dist/src/io/values.js';
import { OPTION_GROUPS, RUN_OPTIONS } from '../../dist/src/options/table.js';

const entries = {
  signingPhrase: { usage: '--signing-phrase <text>', help: 'new', parse: readText, secret: true },
  pin: { usage: '--pin <n>', help: 'new', parse: integerIn(0), secret: true },
};
Object.assign(OPTION_GROUPS.Server, entries);
Object.assign(RUN_OPTIONS, entries);
