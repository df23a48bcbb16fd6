"""A vLLM platform plugin for the scripted worker, which needs no device and no kernels."""

from vllm.platforms.interface import Platform, PlatformEnum


class ScriptedPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = "scripted"
    device_type = "cpu"
    dispatch_key = "CPU"
    dist_backend = "gloo"

    @classmethod
    def check_and_update_config(cls, vllm_config):
        vllm_config.parallel_config.worker_cls = "vllm_scripted_worker.ScriptedWorker"

    @classmethod
    def get_device_name(cls, device_id=0):
        return cls.device_name

    @classmethod
    def import_kernels(cls):
        pass
