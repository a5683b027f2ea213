"""One graph that returns every ordinary dtype, and odd shapes."""

import torch


@torch.compile
def everything(x):
    return (
        x.half(),
        x.bfloat16(),
        x.double(),
        x.to(torch.float8_e4m3fn),
        x.to(torch.float8_e5m2),
        torch.complex(x, -x),
        torch.complex(x.double(), x.double() * 2),
        x.to(torch.int8),
        x.abs().to(torch.uint8),
        x.short(),
        x.int(),
        x.long() + 2**60,
        x > 0,
        x.t()[::2] + 0.5,
        x[:0].neg(),
        x.amax(),
    )


everything(torch.arange(-47, 48).view(5, 19) / 4)
