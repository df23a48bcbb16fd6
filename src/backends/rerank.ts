import type { Backend } from '../core/backend.js';
import { rankingOf } from '../core/batch.js';
import type { JsonObject } from '../core/json.js';
import { countResults, type ResultForm, sentCount, userField } from './batch-reply.js';
import { asCount, asObject } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

interface RequestForm {
  readonly path: string;
  /** The field that holds the documents. */
  readonly field: string;
  body(model: string | undefined, query: string, documents: string[]): JsonObject;
}

/** Also that of Jina, vLLM, SGLang and llama.cpp. */
const COHERE: RequestForm = {
  path: '/v1/rerank',
  field: 'documents',
  body: (model, query, documents) => ({ model, query, documents }),
};

const TEI: RequestForm = {
  path: '/rerank',
  field: 'texts',
  body: (_model, query, texts) => ({ query, texts }),
};

const NIM: RequestForm = {
  path: '/v1/ranking',
  field: 'passages',
  body: (model, query, documents) => ({
    model,
    query: { text: query },
    passages: documents.map((text) => ({ text })),
  }),
};

/** With the older names of its fields, which every vLLM accepts. */
const VLLM_SCORE: RequestForm = {
  path: '/v1/score',
  field: 'text_2',
  body: (model, query, documents) => ({ model, text_1: query, text_2: documents }),
};

const SCORES: ResultForm = {
  name: 'a score for each document',
  fields: ['results', 'rankings', 'data'],
  isResult(item) {
    const { relevance_score, score, logit } = asObject(item);
    return typeof (relevance_score ?? score ?? logit) === 'number';
  },
};

function reranker(form: RequestForm, settings: BackendSettings): Backend {
  return {
    framing: 'json',
    marksEnd: true,
    generates: false,
    encode(turn) {
      const { query, documents } = rankingOf(turn);
      const fields = form.body(turn.model || undefined, query, documents);
      return { path: form.path, body: jsonBody(fields, turn, settings) };
    },
    decode(frame, reply) {
      const count = countResults(frame, reply, SCORES);
      if (count === null) return;

      // A server ranks every document, and may then return only the best. Not all know `top_n`.
      const sent = sentCount(form.field, reply.turn, settings);
      const best = asCount(userField('top_n', reply.turn, settings)) || sent;
      reply.results?.(count, sent, count === sent ? sent : Math.min(sent, best));
    },
  };
}

function formOf({ route, dialect }: BackendSettings): RequestForm {
  if (/\/(ranking|retrieval\/.+\/reranking)$/.test(route ?? '')) return NIM;
  if (route?.endsWith('/score')) return VLLM_SCORE;
  return dialect.ranksTexts ? TEI : COHERE;
}

export function rerank(settings: BackendSettings): Backend {
  return reranker(formOf(settings), settings);
}

export function teiRerank(settings: BackendSettings): Backend {
  return reranker(TEI, settings);
}
