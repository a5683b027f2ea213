"""Edits a Triton kernel so that it says which block meets one element, and what it holds there.

A cubin has no variables for a debugger to read, so the kernel itself copies them out.
"""

from ..kernels import parse
from ..kernels.parse import Site


def probed(source: str, site: Site) -> tuple[list[str], list[str]]:
    """The source's lines with a probe, and the variables that it shows after the value itself."""
    names = parse.triton_variables(source, site.line)
    lines = source.split("\n")
    before = lines[site.line - 1]
    added = [
        f"diverge_hit = diverge.meet(diverge_probe, {site.where}, {site.mask})",
        *(
            f"diverge.show(diverge_shown, {row}, diverge_hit, {name})"
            for row, name in enumerate([site.value, *names])
        ),
    ]
    indent = before[: len(before) - len(before.lstrip())]
    lines[site.line - 1] += "".join(f"\n{indent}{line}" for line in added)
    return lines, names
