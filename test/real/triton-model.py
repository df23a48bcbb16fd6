"""A Triton Python model that answers with numbered words at a known pace.

It takes the tensors of the vLLM back end or of the TensorRT-LLM ensemble, whichever its
configuration declares. A prompt that starts with FAIL gets an error after one token.
"""

import json
import threading
import time

import numpy as np
import triton_python_backend_utils as triton

FINAL = triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL


def scalar(request, name, default=None):
    tensor = triton.get_input_tensor_by_name(request, name)
    value = default if tensor is None else tensor.as_numpy().reshape(-1)[0]
    return value.decode() if isinstance(value, bytes) else value


class Job:
    def __init__(self, request, decoupled):
        self.request = request
        self.prompt = scalar(request, "text_input")
        self.streams = bool(scalar(request, "stream", False))
        self.sender = request.get_response_sender() if decoupled else None
        self.response = None
        self.done = False
        self.text = "" if self.streams or scalar(request, "exclude_input_in_output") else self.prompt

        # Like a real model, it stops early unless the request forbids that.
        sampling = json.loads(scalar(request, "sampling_parameters", "{}"))
        self.limit = int(scalar(request, "max_tokens", sampling.get("max_tokens", 16)))
        least = self.limit if sampling.get("ignore_eos") else int(scalar(request, "min_tokens", 0))
        self.length = min(self.limit, max(least, 3))

    def tensors(self, tokens, shape):
        reason = "length" if self.length == self.limit else "stop"
        values = {
            "finish_reason": (reason if self.done else "None", object),
            "num_input_tokens": (len(self.prompt.split()), np.uint32),
            "num_output_tokens": (tokens, np.uint32),
        }
        values = {name: value for name, value in values.items() if scalar(self.request, f"return_{name}")}
        values["text_output"] = (self.text.encode(), object)
        return [triton.Tensor(name, np.full(shape, value, kind)) for name, (value, kind) in values.items()]

    def step(self, index, shape):
        if index == 1 and self.prompt.startswith("FAIL"):
            self.done = True
            self.response = triton.InferenceResponse(error=triton.TritonError("told to fail"))
        else:
            self.text += f" w{index}"
            self.done = index + 1 == self.length
            if not (self.streams or self.done):
                return
            self.response = triton.InferenceResponse(self.tensors(1 if self.streams else self.length, shape))
            self.text = ""

        if self.sender:
            self.done = self.done or self.sender.is_cancelled()
            self.sender.send(self.response, FINAL if self.done else 0)


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        self.decoupled = triton.using_decoupled_model_transaction_policy(config)
        self.batches = config["max_batch_size"] > 0
        self.first_s = float(config["parameters"]["ttft_ms"]["string_value"]) / 1000
        self.gap_s = float(config["parameters"]["itl_ms"]["string_value"]) / 1000

    def generate(self, jobs):
        start = time.monotonic()
        index = 0
        while open_jobs := [job for job in jobs if not job.done]:
            time.sleep(max(0, start + self.first_s + index * self.gap_s - time.monotonic()))
            for job in open_jobs:
                job.step(index, (1, 1) if self.batches else (1,))
            index += 1

    def execute(self, requests):
        jobs = [Job(request, self.decoupled) for request in requests]
        if self.batches:
            # A batch holds its instance to the end, so batch size and instance count both matter.
            self.generate(jobs)
        else:
            threading.Thread(target=self.generate, args=(jobs,), daemon=True).start()
        return None if self.decoupled else [job.response for job in jobs]
