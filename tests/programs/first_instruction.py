"""A kernel that begins with an AVX-512 load relative to its own address, and checks what it got."""

import torch
from torch._inductor.async_compile import AsyncCompile

ENTRY = r"""
extern "C" decltype(body) kernel;
asm(".pushsection .text; .globl kernel; .type kernel, @function; kernel:"
    "vmovd 1f(%rip), %xmm16; vmovd %xmm16, %eax; cmp $0x12345678, %eax; je body@PLT; ud2;"
    "1: .long 0x12345678; .popsection");
"""
build = AsyncCompile.cpp_pybinding
AsyncCompile.cpp_pybinding = lambda self, types, source: build(
    self, types, source.replace(" kernel(", " body(") + ENTRY
)
print(torch.compile(lambda x: x + 1)(torch.ones(19)).sum().item())
