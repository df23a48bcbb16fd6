import type { Backend, ReplySink } from '../../core/backend.js';
import type { Turn } from '../../core/turn.js';
import { createFramer } from '../../transport/framing/framing.js';
import { type EventEffect, EventTemplate, type TemplateSlot } from './event-template.js';
import type { TextKind } from './token-events.js';

const MAX_EVENT_BYTES = 2048;
const MAX_TEMPLATES = 8;
/**
 * Learning a template costs two JSON parses, so it is rate-limited to once per this many matches.
 */
const LEARNING_COST = 8;
const MAX_CREDIT = 64 * LEARNING_COST;

const TRIAL_TEXT = 'a "trial"\ntext';
const TRIAL_CONTENT = {
  text: JSON.stringify(TRIAL_TEXT).slice(1, -1),
  string: 'trial-value',
  integer: '1234567',
} as const;

/** A field's name, and then a plain string or an integer. */
const FIELD = /"(\w+)": ?(?:"([^"\\]*)"|(\d+)(?=[,}]))/dg;

interface Decoded extends EventEffect {
  readonly piece: string | null;
}

/**
 * Decodes complete events. Returns null if they have an effect that a template cannot represent.
 */
function decode(backend: Backend, turn: Turn, bytes: Buffer): Decoded | null {
  const found: Decoded = { kind: null, choice: 0, piece: null, finishReason: null, isEnd: false };
  let isSupported = true;
  const reject = (): void => {
    isSupported = false;
  };
  const takeText = (piece: string, kind: TextKind): void => {
    if (typeof piece !== 'string' || piece === '') return;
    if (found.piece !== null) reject();
    Object.assign(found, { kind, piece });
  };
  const sink: Required<ReplySink> & { event: string } = {
    turn,
    event: '',
    state: undefined,
    text: (piece) => takeText(piece, 'text'),
    aside: (piece, kind) => takeText(piece, kind === 'reasoning' ? kind : 'aside'),
    token(isMarker) {
      if (found.kind === null) Object.assign(found, { kind: isMarker ? 'marker' : 'empty' });
    },
    choice(choice) {
      if (found.kind !== null || found.finishReason !== null) reject();
      Object.assign(found, { choice });
    },
    hiddenReasoning: reject,
    toolCall: reject,
    usage: reject,
    serverReport: reject,
    results: reject,
    fail: reject,
    finish: (reason) => void Object.assign(found, { finishReason: String(reason) }),
    end: () => void Object.assign(found, { isEnd: true }),
  };

  const framer = createFramer(backend.framing, {
    onFrame(frame, start, end, event) {
      if (event === 'error' || found.isEnd) reject();
      // A template stands for one event of one choice, so only the end marker may follow it.
      const isFollowing = found.kind !== null || found.choice !== 0;
      sink.event = event;
      backend.decode(frame.subarray(start, end), sink);
      if (isFollowing && !found.isEnd) reject();
    },
  });
  try {
    framer.push(bytes, 0, bytes.length);
  } catch {
    return null;
  }
  return isSupported && framer.isBetweenFrames && framer.stray === null ? found : null;
}

/** Finds the likely positions of the text and the ignored fields. Null if the text is not found. */
function findSlots(
  event: Buffer,
  piece: string | null,
  ignored: readonly string[],
): TemplateSlot[] | null {
  const slots = [...event.toString('latin1').matchAll(FIELD)].flatMap((match): TemplateSlot[] => {
    const [start = 0, end = 0] = match.indices?.[2] ?? match.indices?.[3] ?? [];
    const kind = match[2] === undefined ? 'integer' : 'string';
    return ignored.includes(match[1] as string) ? [{ kind, start, end }] : [];
  });
  if (piece === null) return slots;

  const quoted = Buffer.from(JSON.stringify(piece));
  const start = event.lastIndexOf(quoted) + 1;
  const end = start + quoted.length - 2;
  if (start === 0 || slots.some((slot) => slot.start <= end && start <= slot.end)) return null;
  return [...slots, { kind: 'text', start, end } as const].sort((a, b) => a.start - b.start);
}

function withTrialContent(event: Buffer, slots: readonly TemplateSlot[]): Buffer {
  const pieces = slots.flatMap((slot, index) => [
    event.subarray(slots[index - 1]?.end ?? 0, slot.start),
    Buffer.from(TRIAL_CONTENT[slot.kind]),
  ]);
  return Buffer.concat([...pieces, event.subarray(slots.at(-1)?.end ?? 0)]);
}

/** The templates of one stateless back end, shared by all its replies in a thread. */
export class TemplateCache {
  private static readonly caches = new WeakMap<Backend, TemplateCache>();
  /** The newest first. */
  readonly templates: EventTemplate[] = [];
  private credit = MAX_CREDIT;

  private constructor(private readonly backend: Backend) {}

  static of(backend: Backend): TemplateCache | null {
    if (!backend.stateless || backend.framing !== 'sse') return null;
    const known = TemplateCache.caches.get(backend);
    if (known !== undefined) return known;
    const cache = new TemplateCache(backend);
    TemplateCache.caches.set(backend, cache);
    return cache;
  }

  countMatch(): void {
    if (this.credit < MAX_CREDIT) this.credit++;
  }

  /**
   * Builds a template from a complete event, if possible. The slots are verified: with trial
   * content in them, the back end must report the trial text and no other difference.
   */
  learn(turn: Turn, event: Buffer): EventTemplate | null {
    if (this.credit < LEARNING_COST || event.length > MAX_EVENT_BYTES) return null;
    this.credit -= LEARNING_COST;
    if (!/^(data|event):/.test(event.toString('latin1', 0, 6))) return null;

    const { backend, templates } = this;
    const decoded = decode(backend, turn, event);
    const slots = decoded && findSlots(event, decoded.piece, backend.ignoredFields ?? []);
    if (decoded === null || slots === null) return null;
    const expected = { ...decoded, piece: decoded.piece && TRIAL_TEXT };
    const trial = decode(backend, turn, withTrialContent(event, slots));
    if (JSON.stringify(trial) !== JSON.stringify(expected)) return null;

    const template = new EventTemplate(event, slots, decoded);
    if (templates.unshift(template) > MAX_TEMPLATES) templates.pop();
    return template;
  }
}
