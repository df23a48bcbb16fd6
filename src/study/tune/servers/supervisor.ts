/**
 * A process that stands between loadgen and a command, and ends the command's whole tree when its
 * standard input closes. The kernel closes that however loadgen ends, so not even `kill -9` leaves
 * a server holding a GPU. Its arguments are `server` or `command`, and then the words to run.
 */
import { execFileSync, spawn } from 'node:child_process';
import { readdirSync, readFileSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';

const GRACE_MS = 15_000;
const POLL_MS = 25;
const NOT_RUNNABLE = 127;

interface Listed {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
}

function statLine(pid: string): string {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return `${pid} ${stat.slice(stat.lastIndexOf(')') + 2)}`;
  } catch {
    return '';
  }
}

/** Without zombies, which hold nothing and may never be reaped in a container. */
function liveProcesses(): Listed[] {
  const lines =
    process.platform === 'linux'
      ? readdirSync('/proc').filter(Number).map(statLine)
      : execFileSync('ps', ['-A', '-o', 'pid=,state=,ppid=,pgid=']).toString().split('\n');
  return lines.flatMap((line) => {
    const [pid, state = 'Z', parent, group] = line.trim().split(/\s+/);
    return state.startsWith('Z')
      ? []
      : [{ pid: Number(pid), parent: Number(parent), group: Number(group) }];
  });
}

/** The live members of `groups`, to which it adds the groups that their descendants have made. */
function treeOf(groups: Set<number>): number[] {
  const all = liveProcesses();
  for (;;) {
    const members = all.filter(({ group }) => groups.has(group)).map(({ pid }) => pid);
    const stray = all.find(({ parent, group }) => members.includes(parent) && !groups.has(group));
    if (stray === undefined) return members;
    groups.add(stray.group);
  }
}

async function endTree(leader: number): Promise<void> {
  const groups = new Set([leader]);
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    for (const pid of treeOf(groups)) {
      try {
        process.kill(pid, signal);
      } catch {
        // It has just ended by itself.
      }
    }
    const deadline = performance.now() + GRACE_MS;
    while (treeOf(groups).length > 0 && performance.now() < deadline) await delay(POLL_MS);
  }
}

const [role, program = '', ...args] = process.argv.slice(2);
const child = spawn(program, args, { detached: true, stdio: ['ignore', 'inherit', 'inherit'] });
let ending: Promise<void> | undefined;

function end(): Promise<void> {
  ending ??= child.pid === undefined ? Promise.resolve() : endTree(child.pid);
  return ending;
}

process.stdin.on('close', end).resume();
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, end);
child.on('error', (error) => {
  writeSync(process.stderr.fd, `Cannot run ${program}: ${error.message}\n`);
  process.exitCode = NOT_RUNNABLE;
  process.stdin.destroy();
});
child.on('exit', async (code, signal) => {
  // A command may leave a service running on purpose; a dead server's workers are only in the way.
  await (role === 'server' ? end() : ending);
  process.exit(code ?? 128 + constants.signals[signal ?? 'SIGKILL']);
});
