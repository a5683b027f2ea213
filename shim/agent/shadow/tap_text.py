"""The text of one tap, in C++ or in Triton, with "@" for its slot. None if it cannot be written."""

from typing import Any

import sympy
import torch

from .. import internals
from . import scores
from .plan import QUANTUM, Plan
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


def _position(plan: Plan, name: str) -> int:
    if name not in plan.tap_symbols:
        plan.tap_symbols.append(name)
    return plan.tap_symbols.index(name)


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
            names[symbol] = _symbol(size.format(_position(plan, name)))
    return index.xreplace(names)


def _in_cpp(plan: Plan, kernel: Any, index: Any) -> str | None:
    loops = {*map(str, kernel.itervars), *scores.TILE_NAMES}
    index = _printable(plan, index, loops, "diverge::lanes({})[lane]", "diverge_sizes[{}]")
    if index is None:
        return None
    if isinstance(kernel, internals.get("CppVecKernel")):
        if isinstance(kernel, internals.get("CppTile2DKernel")):
            index = kernel.transform_indexing(index)
        across = kernel.itervars[kernel.tiling_idx]
        index = index.xreplace({across: across + _symbol("lane")})
    return str(internals.get("cexpr_index")(index))


def for_cpp(plan: Plan, kernel: Any, index: Any, variable: Any, folded: Any) -> str | None:
    """`folded` is an index expression to store in place of the variable, or None."""
    place = _in_cpp(plan, kernel, index)
    element = "lanes[lane]" if folded is None else _in_cpp(plan, kernel, folded)
    if place is None or element is None:
        return None
    count, masked = 1, ""
    if isinstance(kernel, internals.get("CppVecKernel")):
        count = kernel.num_elems
        # Inductor allows no store in a masked region; lanes outside the mask hold junk.
        if kernel._load_mask is not None:
            masked = f"if (diverge::lanes({kernel._load_mask})[lane]) "
    lanes = f"auto lanes = diverge::lanes({variable}); " if folded is None else ""
    limit = internals.get("cexpr_index")(count)
    return (
        f'{{ {lanes}_Pragma("GCC unroll 1") for (int64_t lane = 0; lane < {limit}; lane++) '
        f"{masked}diverge::tap(@, {place}, {element}); }}"
    )


def cut(plan: Plan, variable: Any, *, triton: bool) -> str:
    at = _position(plan, QUANTUM)
    if triton:
        return f"{variable} = diverge.cut({variable}, tl.load(diverge_sizes + {at}))"
    return f"diverge::cut({variable}, diverge_sizes[{at}]);"


def _in_triton(plan: Plan, kernel: Any, index: Any, places: dict[str, str]) -> str | None:
    """The kernel defines x0 and the like only where it uses them, so they are written out."""
    trees = kernel.active_range_trees()
    parts = {s: kernel.range_tree_nodes[s] for s in index.free_symbols & {*kernel.range_tree_nodes}}
    if any(all(part.root is not tree for tree in trees) for part in parts.values()):
        return None
    index = index.xreplace({symbol: part.expr for symbol, part in parts.items()})
    index = _printable(plan, index, set(places), "{}", "tl.load(diverge_sizes + {})")
    if index is None:
        return None
    index = index.xreplace(
        {s: _symbol(places[s.name]) for s in index.free_symbols if s.name in places}
    )
    return str(internals.get("texpr")(index))


def for_triton(
    plan: Plan, kernel: Any, index: Any, variable: Any, folded: Any, dtype: Any
) -> str | None:
    trees = kernel.active_range_trees()
    if any(type(tree) is not internals.get("IterationRangesRoot") for tree in trees):
        return None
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
    place = _in_triton(plan, kernel, index, places)
    # A block's indices have 32 bits, which a value need not fit.
    wide = {name: f"{text}.to(tl.int64)" for name, text in places.items()}
    element = variable if folded is None else _in_triton(plan, kernel, folded, wide)
    if place is None or element is None:
        return None
    if kernel._load_mask is not None:
        masks.append(str(kernel._load_mask))
    return (
        f"diverge.tap(diverge_taps, @, {place}, {element}, "
        f"{' & '.join(masks)}, {_TRITON_TYPES[dtype]})"
    )


def with_mask(tap: str, mask: str) -> str:
    """A Triton tap that stores only where `mask` holds too."""
    start, _, dtype = tap.rpartition(", ")
    return f"{start} & {mask}, {dtype}"
