"""The tutorial's script: T5 scores a translation in bfloat16, eagerly and compiled.

With the argument `fault`, a switch that PyTorch keeps for its own tests miscompiles every relu.
"""

import sys

import torch
import torch._inductor.config
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

if "fault" in sys.argv:
    torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"

name = "google-t5/t5-small"
model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.bfloat16).eval()
batch = AutoTokenizer.from_pretrained(name)(
    "translate English to German: The house is wonderful.",
    text_target="Das Haus ist wunderbar.",
    return_tensors="pt",
)

with torch.no_grad():
    eager = model(**batch, use_cache=False)
    compiled = torch.compile(model)(**batch, use_cache=False)
print(f"loss: eager {eager.loss:.4f}, compiled {compiled.loss:.4f}")
