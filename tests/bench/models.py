"""Compiles a real model, with its real weights, and calls it once.

Usage: python models.py gpt2|resnet18 [train] [bfloat16] [faulty]
       python models.py transformer LAYERS BATCH
"""

import sys

import torch
import torch._inductor.config
from torch import nn

name, *words = sys.argv[1:]


class Damped(nn.Module):
    def forward(self, x):
        return torch.log1p(x.abs())


def gpt2():
    from transformers import AutoModelForCausalLM, AutoTokenizer  # noqa: PLC0415 (it is slow)

    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2", use_cache=False)
    if "faulty" in words:
        model.transformer.h[5].mlp.act = Damped()
    text = "A compiler may reorder a sum, but it may not change what the sum is for. " * 4
    tokens = AutoTokenizer.from_pretrained("openai-community/gpt2")(text, return_tensors="pt")
    tokens = tokens.input_ids
    return model, lambda net: net(tokens, labels=tokens).loss if training else net(tokens).logits


def resnet18():
    import timm  # noqa: PLC0415 (it is slow)

    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    if "faulty" in words:
        model.layer3[0].act1 = Damped()
    images, labels = torch.randn(4, 3, 224, 224), torch.arange(4)
    return model, lambda net: nn.functional.cross_entropy(net(images), labels)


def transformer():
    layers, batch = map(int, words)
    blocks = (nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0) for _ in range(layers))
    tokens = torch.randn(32, batch, 128)
    return nn.Sequential(*blocks), lambda net: net(tokens)


training = "train" in words
if "faulty" in words:
    # PyTorch's own test switch: the generated code for log1p becomes x + 1.
    torch._inductor.config.cpp.inject_log1p_bug_TESTING_ONLY = "accuracy"
torch.manual_seed(0)
model, call = globals()[name]()
model.train(training)
with torch.set_grad_enabled(training), torch.autocast("cpu", enabled="bfloat16" in words):
    result = call(torch.compile(model))
if training:
    result.backward()
    torch.optim.SGD(model.parameters(), lr=1e-3).step()
print("result", result.float().mean().item())
