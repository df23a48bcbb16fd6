/**
 * A process that runs a command, and ends the command's whole process tree when its own standard
 * input closes. The kernel closes that however loadgen exits, so even `kill -9` leaves no server
 * holding a GPU. Its arguments are `server` or `command`, followed by the command.
 */
import { execFileSync, spawn } from 'node:child_process';
import { readdirSync, readFileSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { waitUntil } from '../../../io/wait.js';

const GRACE_MS = 15_000;
const POLL_MS = 25;
const COMMAND_NOT_FOUND = 127;

interface ProcessEntry {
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

/** Excludes zombies, which hold no resources and may never be reaped in a container. */
function liveProcesses(): ProcessEntry[] {
  const lines =
    process.platform === 'linux'
      ? readdirSync('/proc').filter(Number).map(statLine)
      : execFileSync('ps', ['-A', '-o', 'pid=,state=,ppid=,pgid=']).toString().split('\n');
  return lines.flatMap((line) => {
    const [pid, state = 'Z', parent, group] = line.trim().split(/\s+/);
    if (state.startsWith('Z')) return [];
    return { pid: Number(pid), parent: Number(parent), group: Number(group) };
  });
}

/** The live members of `groups`. Adds to `groups` any that their descendants have created. */
function treeOf(groups: Set<number>): number[] {
  const all = liveProcesses();
  for (;;) {
    const members = all.filter(({ group }) => groups.has(group)).map(({ pid }) => pid);
    const descendant = all.find(
      ({ parent, group }) => members.includes(parent) && !groups.has(group),
    );
    if (descendant === undefined) return members;
    groups.add(descendant.group);
  }
}

async function endTree(leader: number): Promise<void> {
  const groups = new Set([leader]);
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    for (const pid of treeOf(groups)) {
      try {
        process.kill(pid, signal);
      } catch {
        // It has already exited.
      }
    }
    await waitUntil(() => treeOf(groups).length === 0, {
      intervalMs: POLL_MS,
      timeoutMs: GRACE_MS,
    });
  }
}

const [role, program = '', ...args] = process.argv.slice(2);
const child = spawn(program, args, { detached: true, stdio: ['ignore', 'inherit', 'inherit'] });
let shutdown: Promise<void> | undefined;

function end(): Promise<void> {
  shutdown ??= child.pid === undefined ? Promise.resolve() : endTree(child.pid);
  return shutdown;
}

process.stdin.on('close', end).resume();
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, end);
child.on('error', (error) => {
  writeSync(process.stderr.fd, `Cannot run ${program}: ${error.message}\n`);
  process.exitCode = COMMAND_NOT_FOUND;
  process.stdin.destroy();
});
child.on('exit', async (code, signal) => {
  // A command may leave a service running on purpose, but an exited server's workers are killed.
  await (role === 'server' ? end() : shutdown);
  process.exit(code ?? 128 + constants.signals[signal ?? 'SIGKILL']);
});
