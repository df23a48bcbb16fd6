"""Stands in for the model inside a real vLLM, whose own wheel has kernels for GPUs alone.

Everything that a client can see is vLLM's: routes, validation, chat template, scheduler, stop
rules, detokenizer and usage. Only the choice of each token is scripted.
"""

import time

from transformers import AutoTokenizer
from vllm.v1.attention.backends.utils import get_supported_kv_cache_layouts
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

SENTENCE = "One two three four five six"
STEP_SECONDS = 0.02


class ScriptedWorker(WorkerBase):
    def load_model(self, **_):
        tokenizer = AutoTokenizer.from_pretrained(self.model_config.tokenizer)
        self.words = tokenizer.encode(SENTENCE, add_special_tokens=False)
        self.end = tokenizer.eos_token_id
        self.requests = {}

    def execute_model(self, step):
        for name in step.finished_req_ids:
            self.requests.pop(name, None)
        computed = dict(zip(step.scheduled_cached_reqs.req_ids, step.scheduled_cached_reqs.num_computed_tokens))
        for request in step.scheduled_new_reqs:
            self.requests[request.req_id] = request
            computed[request.req_id] = request.num_computed_tokens

        names = list(step.num_scheduled_tokens)
        tokens = [self.next_tokens(name, computed[name] + step.num_scheduled_tokens[name]) for name in names]
        if names:
            time.sleep(STEP_SECONDS)
        return ModelRunnerOutput(req_ids=names, sampled_token_ids=tokens)

    def next_tokens(self, name, computed):
        """The sentence and then its end, unless the request says to ignore that."""
        request = self.requests[name]
        position = computed - len(request.prompt_token_ids)
        if position < 0:
            return []
        if position == len(self.words) and not request.sampling_params.ignore_eos:
            return [self.end]
        return [self.words[position % len(self.words)]]

    def get_supported_tasks(self):
        return ("transcription",) if self.model_config.is_encoder_decoder else ("generate",)

    def get_kv_cache_layer_configs(self):
        return {}

    def get_supported_kv_cache_layouts(self):
        return [layout.name for layout in get_supported_kv_cache_layouts([])]

    def compile_or_warm_up_model(self):
        return CompilationTimes(0.0, 0.0)

    def init_device(self):
        pass

    def initialize_from_config(self, _config):
        pass
