# Rewritten from pytorch/pytorch#197091.
import torch


def unpack(mantissa, exponent):
    power = exponent.floor()
    value = torch.ldexp(mantissa, power)  # culprit
    return value.abs()


torch.manual_seed(0)
mantissa, exponent = torch.randn(4, 10, dtype=torch.float16), torch.randn(4, 10)
want, got = unpack(mantissa, exponent), torch.compile(unpack)(mantissa, exponent)
print("max diff", (want - got).abs().max().item() if want.dtype == got.dtype else float("inf"))
