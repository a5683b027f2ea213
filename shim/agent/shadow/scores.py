"""Taps in the score_mod and the mask_mod of flex_attention, on the CPU.

The template runs them on one tile of scores at a time. A tap stores its element at that score's
place among all of them: by batch, head, query and key.
"""

from typing import Any

import sympy

from .. import internals
from . import nesting, tags
from .plan import Key, Plan, Value
from .tap_index import Tapper

# The scores, before score_mod, count as this result of flex_attention.
WHICH = 3
# Where the template has the batch, the head, and the tile's first query and key.
_TILE = [sympy.Symbol(f"in_ptr{n}[0]", integer=True, nonnegative=True) for n in (1, 2, 3, 4)]
TILE_NAMES = frozenset(map(str, _TILE))


def watch(body: Any, attention: Any, plan: Plan, tapper: Tapper) -> None:
    """`body` is about to lower a pointwise graph for the node `attention`."""
    if nesting.kind_of(attention) != "flex_attention":
        return
    query, key = (body.root_graph.env[node] for node in attention.args[:2])
    if query.get_device().type != "cpu":
        return
    sizes = [*query.get_size()[:3], key.get_size()[2]]
    if body.module is nesting.bodies_of(plan.module, attention)[0] and tags.OP in attention.meta:
        score = body.graph.find_nodes(op="placeholder")[0]
        score.meta[tags.OP] = op = attention.meta[tags.OP]
        tags.add(score, Key("result", op, WHICH))
    run_node = body.run_node

    def lower(node: Any) -> Any:
        result = run_node(node)
        if tags.is_tagged(node) and isinstance(result, internals.get("ir.TensorBox")):
            value = Value(node, sizes, result.get_dtype(), worth_seeing=True, per_score=True)
            plan.values[node] = value
            tapper.tap_score(value, result.data)
        return result

    body.run_node = lower


def index_in(kernel: Any, sizes: list[Any]) -> Any:
    """The place of the score that a tile's loops are at."""
    batch, head, query, key = _TILE
    row, column = kernel.itervars
    return ((batch * sizes[1] + head) * sizes[2] + query + row) * sizes[3] + key + column
