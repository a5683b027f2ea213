import torch


def shifted(x):
    return x.sin() + 1  # compiled


def test_shifted():
    x = torch.randn(5, 19)
    torch.testing.assert_close(torch.compile(shifted)(x), shifted(x))
