import { recall, remember } from '../cache-file.js';
import type { Count } from './encoder.js';
import { readTokenizerFiles } from './files.js';
import { measureProfile, type Profile } from './profile.js';
import { buildTokenizer, type Tokenizer } from './tokenizer.js';
import { wordCounter } from './word-counter.js';

/** A tokenizer that loads only for what no cache holds. Drop it before the load starts. */
export interface Sizer {
  /** Of `tokenizer.json`. */
  readonly path: string;
  readonly digest: string;
  readonly profile: Profile;
  counter(): Promise<Count>;
}

export async function openSizer(reference: string): Promise<Sizer> {
  const files = await readTokenizerFiles(reference);
  let loading: Promise<Tokenizer> | undefined;
  let counting: Promise<Count> | undefined;
  const load = (): Promise<Tokenizer> => {
    loading ??= buildTokenizer(files);
    return loading;
  };

  let profile = recall<Profile>(files.identity)?.facts;
  if (profile === undefined) {
    profile = measureProfile(await load());
    remember(files.identity, profile);
  }

  return {
    path: files.path,
    digest: files.digest,
    profile,
    counter() {
      counting ??= load().then(wordCounter);
      return counting;
    },
  };
}
