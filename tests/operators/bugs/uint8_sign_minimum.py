# The scalar C++ for the sign of a uint8 has another type, and then does not compile. Eager runs it.
import torch


def fn(x):
    return torch.minimum(x.sign(), x)


x = torch.tensor([7], dtype=torch.uint8)
fn(x)
torch.compile(fn)(x)
