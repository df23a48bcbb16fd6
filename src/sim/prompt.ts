/** The simulator's tokenizer: a token is a run of characters between white space, as a hash. */

export const REPLY_WORDS: readonly string[] = `
  the of and to in is that for it as with on be at by this from or an but not are was all one
  can there time way day world life hand part place case week point number group fact home water
  room area money story month book job word side kind head house friend hour game line end city
  name team idea body back face level door art party result change reason moment air force road
  make know take see come think look want give use find tell ask work seem feel try leave call
  good new first last long great little own other old right big high small large next early young
  light river stone field north paper`
  .trim()
  .split(/\s+/);

/** How many words of the first user message decide the replica under prefix-hash routing. */
const ROUTED_WORDS = 16;
const SPACE = 0x20;

/** Two 32-bit lanes, so that a collision (a false cache hit) is negligible even in a long run. */
class TokenHash {
  low = 0x811c9dc5 | 0;
  high = 0x2545f491;
  count = 0;
  /** One for each whole block, covering all the tokens up to its end. */
  keys: number[] = [];

  constructor(
    private readonly blockSize: number,
    private readonly salt: number,
  ) {}

  copy(): TokenHash {
    const copy = new TokenHash(this.blockSize, this.salt);
    copy.low = this.low;
    copy.high = this.high;
    copy.count = this.count;
    copy.keys = this.keys.slice();
    return copy;
  }

  addWords(text: string, maxWords = Number.POSITIVE_INFINITY): this {
    let { low, high } = this;
    let isInWord = false;
    for (let at = 0; at <= text.length && this.count < maxWords; at++) {
      const code = at < text.length ? text.charCodeAt(at) : SPACE;
      const isSpace = code <= SPACE;
      if (isSpace && !isInWord) continue;

      const unit = isSpace ? SPACE : code;
      low = Math.imul(low ^ unit, 0x01000193);
      high = Math.imul(high + unit, 0x7feb352d);
      high ^= high >>> 15;
      isInWord = !isSpace;
      if (isSpace && ++this.count % this.blockSize === 0) {
        this.keys.push((low >>> 11) * 2 ** 32 + ((high ^ this.salt) >>> 0));
      }
    }
    this.low = low;
    this.high = high;
    return this;
  }
}

function hashOfWords(text: string, maxWords?: number): number {
  return new TokenHash(Number.MAX_SAFE_INTEGER, 0).addWords(text, maxWords).high >>> 0;
}

export interface PromptMessage {
  readonly role: string;
  readonly text: string;
}

/** A prompt's token count and hash, which determines its reply. It keeps no text. */
export class Prompt {
  readonly tokens: number;
  readonly routingHash: number;
  private readonly hash: TokenHash;

  /** The model salts the block keys, since an adapter cannot reuse another model's KV cache. */
  constructor(input: string | readonly PromptMessage[], model: string, blockSize: number) {
    this.hash = new TokenHash(blockSize, hashOfWords(model));
    if (typeof input === 'string') {
      this.hash.addWords(input);
      this.routingHash = hashOfWords(input, ROUTED_WORDS);
    } else {
      for (const { role, text } of input) {
        this.hash.addWords(`<|${role}|>`).addWords(text).addWords('<|end|>');
      }
      this.hash.addWords('<|assistant|>');
      const firstUserMessage = input.find((message) => message.role === 'user');
      this.routingHash = hashOfWords(firstUserMessage?.text ?? '', ROUTED_WORDS);
    }
    this.tokens = this.hash.count;
  }

  /** The index in `REPLY_WORDS` of the reply's word at this position. */
  replyWord(position: number): number {
    let bits = Math.imul(this.hash.high + position, 0x9e3779b1) ^ this.hash.low;
    bits = Math.imul(bits ^ (bits >>> 16), 0x846ca68b);
    return (bits >>> 8) % REPLY_WORDS.length;
  }

  /** Each word has a space before it, so the reply has the same tokens inside a later prompt. */
  replyText(from: number, to: number): string {
    let text = '';
    for (let at = from; at < to; at++) text += ` ${REPLY_WORDS[this.replyWord(at)]}`;
    return text;
  }

  /** The cache keys of the prompt followed by the start of its reply. */
  blockKeys(replyTokens: number): readonly number[] {
    if (replyTokens === 0) return this.hash.keys;
    return this.hash.copy().addWords(this.replyText(0, replyTokens)).keys;
  }
}
