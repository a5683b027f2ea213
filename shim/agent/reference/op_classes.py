"""The error model's table: how a correct kernel may err on each ATen op.

error_model.py has the size of each class's error. An op is named as operators.op_name() gives it,
without its overload and its outer underscores, so `add` stands for `add_` and `_foreach_add` too.
"""

from enum import Enum, auto

from ..operators import UNINITIALISED


class OpClass(Enum):
    # It moves, selects or compares values, and rounds only what its dtype cannot hold.
    EXACT = auto()
    # It is exact too, but may pick any of equal values.
    TIES = auto()
    # Nobody promises its values.
    UNDEFINED = auto()
    # One operation of IEEE arithmetic.
    ROUNDED_ONCE = auto()
    # It adds in any order, so its error follows the size of its terms and not of its result.
    SUM = auto()
    # A sum of products, for which a GPU may use TF32.
    PRODUCT = auto()
    # It adds into memory of the tensor's own dtype, or else any one of several writers wins.
    SCATTER = auto()
    # A pointwise function whose error is relative to its result.
    RELATIVE = auto()
    # A pointwise function that is its input times something between 0 and 1.
    SCALED_BY_INPUT = auto()
    # Every op that the table lacks. If it is pointwise, it may be computed around 1; otherwise its
    # error grows with the number of terms, and follows the typical size of its results.
    OTHER = auto()


TABLE = {
    OpClass.EXACT: """
        abs all amax amin aminmax any as_strided_scatter cat ceil clamp clamp_max clamp_min clone
        constant_pad_nd copy copysign diag_embed diagonal_backward diagonal_scatter embedding eq eye
        fill flip floor fmax fmin full full_like gather ge gt hardtanh hardtanh_backward im2col
        index index_copy index_fill index_select isinf isnan le lift_fresh_copy logical_and
        logical_not logical_or logical_xor lt masked_fill masked_scatter masked_select maximum
        minimum nan_to_num ne neg new_full new_ones new_zeros ones ones_like pixel_shuffle
        pixel_unshuffle reflection_pad1d reflection_pad2d reflection_pad3d relu repeat
        replication_pad1d replication_pad2d replication_pad3d roll round scalar_tensor
        select_backward select_scatter sgn sign signbit slice_backward slice_scatter stack take
        threshold threshold_backward to_copy tril triu trunc unsafe_index where zero zeros
        zeros_like
    """,
    OpClass.TIES: """
        adaptive_max_pool2d adaptive_max_pool3d argmax argmin argsort cummax cummin
        fractional_max_pool2d fractional_max_pool3d kthvalue max max_pool2d_with_indices
        max_pool3d_with_indices median min mode nanmedian sort topk
    """,
    OpClass.ROUNDED_ONCE: "add sub rsub mul",
    OpClass.SUM: """
        adaptive_avg_pool2d adaptive_avg_pool3d avg_pool2d avg_pool3d convolution
        convolution_backward cumsum mean nansum sum trace
    """,
    OpClass.PRODUCT: "addbmm addmm addmv baddbmm bmm dot linear matmul mm mv",
    OpClass.SCATTER: """
        embedding_dense_backward index_add index_put index_put_impl scatter scatter_add
    """,
    OpClass.RELATIVE: """
        addcdiv addcmul div exp exp2 floor_divide fmod frac hypot leaky_relu lerp pow reciprocal
        remainder rsqrt sigmoid sqrt square true_divide
    """,
    OpClass.SCALED_BY_INPUT: "gelu hardswish mish silu",
    OpClass.UNDEFINED: " ".join(UNINITIALISED),
}
_CLASSES = {name: op_class for op_class, names in TABLE.items() for name in names.split()}
# A kernel's last step for these is no multiplication, so an add has nothing to fuse with.
NEVER_PRODUCTS = frozenset(("add", "sub", "rsub", "sum", *TABLE[OpClass.PRODUCT].split()))


def class_of(name: str) -> OpClass:
    return _CLASSES.get(name, OpClass.OTHER)
