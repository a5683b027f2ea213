"""The text of one tap, in C++ or in Triton, with "@" for its slot. None if it cannot be written."""

from typing import Any

import sympy
import torch

from .. import internals
from .plan import Plan, tap_dtype
from .tap_index import LOST

# It begins a tap's line while that is in a kernel's source.
MARK = "/*tap*/"
_TRITON_TYPES = {
    torch.float32: "tl.float32",
    torch.float64: "tl.float64",
    torch.int64: "tl.int64",
    torch.bool: "tl.int8",
}


def _symbol(text: str) -> Any:
    return sympy.Symbol(text, integer=True, nonnegative=True)


def _printable(plan: Plan, index: Any, loops: set[str], temporary: str, size: str) -> Any:
    """Sizes come from a table, so that the kernel's own arguments stay as they are."""
    sizes = internals.get("V").graph.sizevars
    index = sizes.simplify(internals.get("sympy_subs")(index, sizes.inv_precomputed_replacements))
    names = {}
    for symbol in sorted(index.free_symbols, key=str):
        name = str(symbol)
        if symbol == LOST or name.startswith("indirect"):
            return None
        if name.startswith("tmp"):
            names[symbol] = _symbol(temporary.format(name))
        elif name not in loops:
            if name not in plan.tap_symbols:
                plan.tap_symbols.append(name)
            names[symbol] = _symbol(size.format(plan.tap_symbols.index(name)))
    return index.xreplace(names)


def for_cpp(plan: Plan, kernel: Any, index: Any, variable: Any) -> str | None:
    loops = set(map(str, kernel.itervars))
    index = _printable(plan, index, loops, "diverge::lanes({})[lane]", "diverge_sizes[{}]")
    if index is None:
        return None
    count, masked = 1, ""
    if isinstance(kernel, internals.get("CppVecKernel")):
        if isinstance(kernel, internals.get("CppTile2DKernel")):
            index = kernel.transform_indexing(index)
        across = kernel.itervars[kernel.tiling_idx]
        index = index.xreplace({across: across + _symbol("lane")})
        count = kernel.num_elems
        # Inductor allows no store in a masked region; lanes outside the mask hold junk.
        if kernel._load_mask is not None:
            masked = f"if (diverge::lanes({kernel._load_mask})[lane]) "
    print_index = internals.get("cexpr_index")
    return (
        f"{{ auto lanes = diverge::lanes({variable}); "
        f'_Pragma("GCC unroll 1") for (int64_t lane = 0; lane < {print_index(count)}; lane++) '
        f"{masked}diverge::tap(@, {print_index(index)}, lanes[lane]); }}"
    )


def for_triton(plan: Plan, kernel: Any, index: Any, variable: Any, dtype: Any) -> str | None:
    """The kernel defines x0 and the like only where it uses them, so they are written out."""
    trees = kernel.active_range_trees()
    parts = {s: kernel.range_tree_nodes[s] for s in index.free_symbols & {*kernel.range_tree_nodes}}
    if any(type(tree) is not internals.get("IterationRangesRoot") for tree in trees) or any(
        all(part.root is not tree for tree in trees) for part in parts.values()
    ):
        return None
    index = index.xreplace({symbol: part.expr for symbol, part in parts.items()})
    places = {tree.name: tree.name for tree in trees}
    masks = [f"({tree.name} < {tree.prefix}numel)" for tree in trees]
    if isinstance(kernel, internals.get("TemplateKernel")):
        # A template has its own names for its indices, and its own mask.
        places.update({name: name for name in kernel.template_indices or ()})
        masks = [str(kernel.template_mask or True)]
    elif kernel.mix_order_reduction:
        # Its loop moves on to the next rows before it computes.
        places["xindex"] = "(xindex - XBLOCK)"
        masks[0] = "((xindex - XBLOCK) < xnumel)"
    index = _printable(plan, index, set(places), "{}", "tl.load(diverge_sizes + {})")
    if index is None:
        return None
    index = index.xreplace(
        {s: _symbol(places[s.name]) for s in index.free_symbols if s.name in places}
    )
    if kernel._load_mask is not None:
        masks.append(str(kernel._load_mask))
    return (
        f"diverge.tap(diverge_taps, @, {internals.get('texpr')(index)}, {variable}, "
        f"{' & '.join(masks)}, {_TRITON_TYPES[tap_dtype(dtype)]})"
    )


def with_mask(tap: str, mask: str) -> str:
    """A Triton tap that stores only where `mask` holds too."""
    start, _, dtype = tap.rpartition(", ")
    return f"{start} & {mask}, {dtype}"
