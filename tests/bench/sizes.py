"""Work whose size is the point.

Usage: python sizes.py weights [bfloat16]   one training step of 83 million weights, on 64 tokens
       python sizes.py rows COUNT           five ops on COUNT x 1000 floats; one is broken
       python sizes.py steps COUNT          small training steps; prints the CPU time of a later one
"""

import sys
import time

import torch
import torch._inductor.config
from torch import nn
from torch.nn import functional as F

WORDS, WIDTH, DEPTH = 32768, 1024, 6


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden):
        return hidden + self.down(F.gelu(self.up(self.norm(hidden))))


def weights(precision="float32"):
    table = nn.Parameter(torch.empty(WORDS, WIDTH).normal_(std=0.02))
    stack = nn.Sequential(*(Residual() for _ in range(DEPTH)))

    @torch.compile
    def next_word_loss(text):
        scores = stack(F.embedding(text, table)) @ table.T
        return F.cross_entropy(scores, text.roll(-1))

    with torch.autocast("cpu", enabled=precision == "bfloat16"):
        loss = next_word_loss(torch.randint(WORDS, (64,)))
    loss.backward()


def rows(count):
    # PyTorch's own test switch: the generated code for relu becomes x + 1.
    torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"

    @torch.compile
    def chain(scores):
        normal = F.layer_norm(scores.softmax(1), scores.shape[1:])
        return 2 * F.gelu(normal).relu()

    chain(torch.randn(int(count), 1000))


def steps(count):
    net = nn.Sequential(nn.Linear(64, 128), nn.LayerNorm(128), nn.GELU(), nn.Linear(128, 10))
    compiled, optimizer = torch.compile(net), torch.optim.SGD(net.parameters(), lr=0.01)
    times = []
    for _ in range(int(count)):
        optimizer.zero_grad()
        F.cross_entropy(compiled(torch.randn(32, 64)), torch.randint(10, (32,))).backward()
        optimizer.step()
        times.append(time.process_time())
    print("seconds", (times[-1] - times[1]) / max(1, len(times) - 2))


torch.manual_seed(0)
globals()[sys.argv[1]](*sys.argv[2:])
