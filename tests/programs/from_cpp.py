"""Kernels that are called from C++. A marked line has a planted fault, and no other has."""

import sys

import planted  # noqa: F401
import torch
import torch._inductor

torch.manual_seed(0)


class Right(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(16, 16)
        self.norm = torch.nn.BatchNorm1d(16).eval()

    def forward(self, x):
        hidden = self.norm(self.up(x)).relu()
        return {"rows": hidden.T, "same": x, "sum": hidden.sum(1)}


class Wrong(Right):
    def forward(self, x):
        return self.up(x).atan() * 2  # ahead of time


def package(model, name):
    sizes = {"x": {0: torch.export.Dim("batch")}}
    exported = torch.export.export(model, (torch.randn(4, 16),), dynamic_shapes=sizes)
    return torch._inductor.aoti_compile_and_package(exported, package_path=name)


def ahead_of_time():
    model = Right()
    packages = [package(model, "right.pt2")]
    model.up.weight.data.neg_()
    packages.append(package(model, "other.pt2"))
    for loaded in map(torch._inductor.aoti_load_package, packages):
        for rows in (4, 9, 9):
            print(loaded(torch.randn(rows, 16))["sum"].sum().item())
    torch._inductor.aoti_load_package(package(Wrong(), "wrong.pt2"))(torch.randn(5, 16))


def cpp_wrapper():
    def step(x, weight):
        hidden = (x @ weight).sinh()  # gradient under cpp_wrapper
        return hidden.tanh().sum()

    weight = (torch.randn(16, 16) / 4).requires_grad_()
    for _ in range(2):
        torch.compile(step, options={"cpp_wrapper": True})(torch.randn(4, 16), weight).backward()
    print(weight.grad.sum().item())


for name in sys.argv[1:]:
    globals()[name]()
