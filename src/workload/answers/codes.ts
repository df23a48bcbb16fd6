/** A code is a serial number and keyed check digits, so any worker knows the codes of all others. */
import { keyedRandom } from '../../core/random.js';

const LOWEST_HALF = 100_000;
const HALF_RANGE = 900_000;
const HALF_DIGITS = 6;
const CODE = /(?<!\d)\d{12}(?!\d)/g;
/** Coprime with `HALF_RANGE`, so that serial numbers repeat only when all are used. */
const CONVERSATION_STEP = 556_229;
const TURN_STEP = 104_729;

function withCheckDigits(seed: number, serial: number): string {
  return `${serial}${LOWEST_HALF + Math.floor(keyedRandom(seed, 'check code', serial)() * HALF_RANGE)}`;
}

/** Twelve digits. Other text has them by chance in about one such number of a million. */
export function checkCode(seed: number, conversation: number, turn: number): string {
  const place = (conversation % HALF_RANGE) + HALF_RANGE;
  const serial = (place * CONVERSATION_STEP + turn * TURN_STEP + (seed % HALF_RANGE)) % HALF_RANGE;
  return withCheckDigits(seed, LOWEST_HALF + serial);
}

export function hasForeignCode(text: string, seed: number, own: string | null): boolean {
  const isCode = (digits: string): boolean =>
    digits === withCheckDigits(seed, Number(digits.slice(0, HALF_DIGITS)));
  return text.match(CODE)?.some((digits) => digits !== own && isCode(digits)) ?? false;
}

/** A model may group the digits. */
export function hasCode(text: string, code: string): boolean {
  return text.replace(/[\s,.-]/g, '').includes(code);
}
