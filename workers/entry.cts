/**
 * The file that piscina loads, with `require`. Node 20 aborts the process when a thread is ended
 * while `require` is loading an ES module, as after a failed preflight. `import()` is safe.
 */
const loading = import('./load.js');

type Load = Awaited<typeof loading>['load'];

const load: Load = async (task) => (await loading).load(task);

export = { load };
