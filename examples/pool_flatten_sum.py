# Rewritten from pytorch/pytorch#180956.
import torch
import torch._inductor.config
import torch.nn.functional as F

device = "cuda" if torch.cuda.is_available() else "cpu"
# Stride padding is on by default for CUDA only.
torch._inductor.config.disable_padding_cpu = False


def pooled_total(maps):
    pooled = F.adaptive_avg_pool2d(maps, 7)
    rows = pooled.flatten(1)
    return rows.sum(dim=-1)


torch.manual_seed(0)
maps = torch.randn(3, 33, 8, 8, dtype=torch.float64, device=device)
gap = (pooled_total(maps) - torch.compile(pooled_total)(maps)).abs()
print("max diff", gap[:2].max().item())
