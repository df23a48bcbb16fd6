/** A dataset's row, once its fields are interpreted. */
import type { JsonObject } from '../../core/json.js';
import type { Message, VerbatimBody } from '../../core/turn.js';
import type { RecordedGraph } from '../replay/recorded.js';
import type { RowTime } from './columns.js';
import type { UnsentPart } from './unsent.js';

/**
 * How a row is sent.
 * - `lengths`: it has only lengths, and synthetic text is generated.
 * - `conversation`: turn by turn; without `--multi-turn`, its first turn alone.
 * - `question`: it ends with the user's message, and without `--multi-turn` is sent whole.
 * - `request`: always whole.
 * - `session`: it is a recorded session, sent as its `graph` says.
 */
export const SEND_MODES = ['lengths', 'conversation', 'question', 'request', 'session'] as const;

export interface Row {
  /** Such as `ShareGPT`, `prompts` or `Mooncake`. */
  readonly format: string;
  /** The field that its text or its input length came from. */
  readonly column: string | null;
  readonly sendMode: (typeof SEND_MODES)[number];
  readonly messages: readonly Message[];
  readonly body: JsonObject | null;
  /** With `--verbatim`, the body of each of its requests. */
  readonly verbatim?: readonly VerbatimBody[];
  readonly tenant?: string;
  /** Those that the back end sends by name. */
  readonly columns?: JsonObject;
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  readonly hashIds: readonly number[];
  readonly model: string | null;
  readonly session: number | null;
  /** Whether it has lengths. Otherwise its time may be a creation date, and not an arrival. */
  readonly isTrace: boolean;
  readonly time: RowTime | null;
  /** Whatever it holds that is not sent as it stands, its time aside. */
  readonly unsent: readonly UnsentPart[];
  /** A session's requests, which refer to `messages` by index. */
  readonly graph?: RecordedGraph;
}
