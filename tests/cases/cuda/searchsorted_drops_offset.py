# Rewritten from pytorch/pytorch#182343.
import torch


def segment_of(edges, points):
    scaled = points * 20
    segment = torch.searchsorted(edges[2:], scaled)  # culprit
    return segment + 100


torch.manual_seed(0)
edges = torch.tensor([0.0, 2.0, 5.0, 9.0, 14.0, 20.0], device="cuda")
points = torch.rand(40, device="cuda")
print(
    "max diff",
    (segment_of(edges, points) - torch.compile(segment_of)(edges, points)).abs().max().item(),
)
