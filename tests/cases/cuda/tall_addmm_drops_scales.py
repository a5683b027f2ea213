# Rewritten from pytorch/pytorch#196577.
import torch
import torch._inductor.config


def project(shift, rows, basis):
    centred = rows - 0.5
    return torch.addmm(shift, centred, basis, beta=0.25, alpha=2.0)  # culprit


torch.manual_seed(0)
torch._inductor.config.post_grad_fusion_options = {"decompose_mm_pass": {}}
args = [torch.randn(*shape, device="cuda") for shape in [(3,), (12000, 5), (5, 3)]]
print("max diff", (project(*args) - torch.compile(project)(*args)).abs().max().item())
