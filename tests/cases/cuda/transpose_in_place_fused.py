# Rewritten from pytorch/pytorch#198280.
import torch


def turn(tiles):
    turned = tiles.mT * 2
    tiles.copy_(turned)  # culprit
    return tiles


torch.manual_seed(0)
tiles = torch.randn(3000, 7, 7, device="cuda")
print("max diff", (turn(tiles.clone()) - torch.compile(turn)(tiles.clone())).abs().max().item())
