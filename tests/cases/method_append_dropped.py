# Rewritten from pytorch/pytorch#197896.
import torch


def build():
    peaks = []

    class Meter:
        def note(self, value):
            peaks.append(value.amax())  # culprit

    def step(x):
        act = x.sigmoid()
        Meter().note(act)  # culprit
        return act * 3

    return step, peaks


def recorded(wrap):
    torch.manual_seed(0)
    step, peaks = build()
    step = wrap(step)
    for _ in range(2):
        step(torch.randn(4, 5))
    return torch.tensor(peaks)


want, got = recorded(lambda f: f), recorded(torch.compile)
print("max diff", (want - got).abs().max().item() if want.shape == got.shape else float("inf"))
