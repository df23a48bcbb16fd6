// Preloaded: kills the process just before it moves a plan into place, which is a merge's last step.
const files = require('node:fs/promises');

const { rename } = files;
files.rename = (from, to) => {
  if (to.endsWith('plan.json')) process.kill(process.pid, 'SIGKILL');
  return rename(from, to);
};
require('node:module').syncBuiltinESMExports();
