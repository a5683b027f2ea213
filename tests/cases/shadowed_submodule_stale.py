# Rewritten from pytorch/pytorch#197859.
import torch


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(6, 3)

    def forward(self, x):
        act = x.relu()
        scores = self.head(act)  # culprit
        return scores.tanh()


torch.manual_seed(0)
model, x = Scorer().requires_grad_(False), torch.randn(5, 6)
fast = torch.compile(model)
fast(x)
vars(model)["head"] = torch.nn.Linear(6, 3).requires_grad_(False)  # culprit
print("max diff", (model(x) - fast(x)).abs().max().item())
