# Rewritten from pytorch/pytorch#183249.
import torch
import torch._inductor.config
import torch.nn.functional as F

device = "cuda" if torch.cuda.is_available() else "cpu"
torch._inductor.config.force_disable_caches = True


def pool(image):
    return F.fractional_max_pool2d(image, 3, output_size=(4, 4), return_indices=True)


torch.manual_seed(0)
image = torch.randn(1, 3, 16, 16, device=device)
torch.manual_seed(42)
want, want_at = pool(image)
torch.manual_seed(42)
got, got_at = torch.compile(pool)(image)
print("max diff", (want - got).abs().max().item(), "moved", (want_at != got_at).sum().item())
