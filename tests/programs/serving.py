"""vLLM serves a small model from its own worker process. With `fault`, gelu's tanh is wrong."""

import os
import sys

os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo", VLLM_NO_USAGE_STATS="1")

from vllm import LLM, SamplingParams

# vLLM spawns its processes, and each of them imports this file.
if "fault" in sys.argv:
    import planted

    planted.spoil("tanh")

if __name__ == "__main__":
    engine = LLM(
        "distilbert/distilgpt2",
        dtype="float32",
        max_model_len=64,
        max_num_seqs=2,
        max_num_batched_tokens=64,
        kv_cache_memory_bytes=32 << 20,
    )
    (result,) = engine.generate(
        "The capital of France is", SamplingParams(temperature=0, max_tokens=8)
    )
    print("text:", repr(result.outputs[0].text))
