/** Reads a pod's status as Kubernetes gives it. */
import { printable } from '../../io/text.js';

const INDEX_KEY = 'batch.kubernetes.io/job-completion-index';
/** Reasons for waiting that no time will mend. */
const HOPELESS = ['InvalidImageName', 'ErrImageNeverPull'];

interface Reasoned {
  readonly reason?: string;
  readonly message?: string;
}

/** The fields that are read. */
export interface PodObject {
  readonly metadata: {
    readonly name: string;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly status?: Reasoned & {
    readonly phase?: string;
    readonly podIP?: string;
    readonly conditions?: readonly (Reasoned & {
      readonly type: string;
      readonly status: string;
    })[];
    readonly containerStatuses?: readonly {
      readonly name: string;
      readonly state?: {
        readonly waiting?: Reasoned;
        readonly terminated?: Reasoned & { readonly exitCode: number };
      };
    }[];
  };
}

export interface PodState {
  readonly index: number;
  readonly name: string;
  readonly address: string | null;
  readonly stage: 'waiting' | 'running' | 'ended';
  /** Why it waits or has ended, in Kubernetes' words. Null when it gives none. */
  readonly reason: string | null;
}

function inWords(cause: Reasoned | undefined): string | null {
  // The message of an ended container is the tail of its log, whose last lines say why.
  const words = [cause?.reason, cause?.message?.slice(-300)].filter(Boolean).join(': ');
  return words === '' ? null : printable(words).replace(/\.$/, '');
}

export function readPodState({ metadata, status = {} }: PodObject): PodState {
  const { waiting, terminated } =
    status.containerStatuses?.find(({ name }) => name === 'loadgen')?.state ?? {};
  const condition = (type: string, value: string): Reasoned | undefined =>
    status.conditions?.find((found) => found.type === type && found.status === value);
  const exit = terminated && {
    ...terminated,
    reason: `${terminated.reason ?? 'Ended'}, exit code ${terminated.exitCode}`,
  };
  const causes = [
    status,
    condition('DisruptionTarget', 'True'),
    exit,
    waiting,
    condition('PodScheduled', 'False'),
  ];

  const hasEnded =
    terminated !== undefined ||
    ['Failed', 'Succeeded'].includes(status.phase ?? '') ||
    HOPELESS.includes(waiting?.reason ?? '');
  const isRunning = status.phase === 'Running' && waiting === undefined;
  return {
    index: Number(metadata.annotations?.[INDEX_KEY]),
    name: metadata.name,
    address: status.podIP ?? null,
    stage: hasEnded ? 'ended' : isRunning ? 'running' : 'waiting',
    reason: causes.map(inWords).find((words) => words !== null) ?? null,
  };
}
