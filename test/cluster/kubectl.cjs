/** A stand-in for kubectl, which hands its arguments to the test's own cluster. */
const { readFileSync } = require('node:fs');
const { connect, createServer } = require('node:net');

const args = process.argv.slice(2);
const { TEST_CLUSTER_PORT, TEST_POD_PORT } = process.env;

function forward() {
  // It ends with its parent, however that ends.
  process.stdin.on('close', () => process.exit()).resume();
  const server = createServer((client) => {
    const pod = connect(Number(TEST_POD_PORT), '127.0.0.1');
    pod.on('error', () => process.exit(1));
    client.on('error', () => pod.destroy());
    client.pipe(pod).pipe(client);
  }).listen(0, '127.0.0.1', () => {
    console.log(`Forwarding from 127.0.0.1:${server.address().port} -> 7070`);
  });
}

async function ask() {
  const input = args.includes('--filename=-') ? readFileSync(0, 'utf8') : null;
  const cluster = connect(Number(TEST_CLUSTER_PORT), '127.0.0.1');
  cluster.end(JSON.stringify({ args, input }));
  const { reply, error } = JSON.parse(Buffer.concat(await cluster.toArray()));
  if (error === undefined) return console.log(reply);
  console.error(error);
  process.exitCode = 1;
}

if (args[0] === 'port-forward') forward();
else ask();
