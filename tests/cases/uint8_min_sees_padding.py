# Rewritten from pytorch/pytorch#191499.
import torch


@torch.compile
def darkest(pixels):
    lifted = pixels | 8
    low = lifted.amin(dim=-1)  # culprit
    return low.float() / 255


torch.manual_seed(0)
pixels = torch.randint(20, 200, (3, 70), dtype=torch.uint8)
with torch.compiler.set_stance("force_eager"):
    want = darkest(pixels)
print("max diff", (want - darkest(pixels)).abs().max().item())
