"""The names in PyTorch's compiler that the agent looks up or hooks, checked before a compile.

Two kinds of private name are used where they are needed, and are not checked:

- the members of an object that PyTorch hands over, such as a tensor's `_base`, an op's `_schema`,
  or the `_load_mask` of a kernel that is being generated;
- a few names in PyTorch's core, written out as `torch._...`.

If one of those has moved, the step that needs it is reported as not checked. A member that only
some objects have is read with a default, so its loss would not show.
"""

import functools
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .channel import UnsupportedError

OLDEST = (2, 10)
COMPILER = "torch._inductor.compile_fx"
# The modules that load generated code in order to compile, tune or run a graph of their own.
LOADERS = frozenset(
    f"torch._inductor.{name}" for name in ("compile_fx", "output_code", "graph", "autotune_process")
) | {f"{__package__}.kernels.proxy"}

# A name with dots is an attribute of the entry before the first dot.
_HOMES = {
    "compiler": f"{COMPILER}:",
    "tensor_handle": "torch._C:_aoti.unsafe_alloc_void_ptr_from_tensor",
    "current_autograd_node": "torch._C:_current_autograd_node",
    "sequence_number": "torch._C:_autograd._get_sequence_nr",
    "record_functions": "torch._C:_autograd._enable_record_function",
    "no_function_modes": "torch._C:DisableTorchFunction",
    "no_dispatch_modes": "torch.utils._python_dispatch:_disable_current_modes",
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "leaves": "torch.utils._pytree:tree_leaves",
    "flatten": "torch.utils._pytree:tree_flatten",
    "map_leaves": "torch.utils._pytree:tree_map_only",
    "nested_sizes": "torch.nested._internal.nested_tensor:_tensor_symint_registry",
    "attention_layout": "torch._higher_order_ops.flex_attention:_permute_strides",
    "fake_mode_of": "torch._guards:detect_fake_mode",
    "tracing": "torch._guards:tracing",
    "compiled_autograd": "torch._dynamo.compiled_autograd:",
    "c10d": "torch.distributed.distributed_c10d:",
    "aoti": "torch._C:_aoti",
    "Optimizer": "torch.optim:Optimizer",
    "disable_dynamo_lazily": "torch._compile:_disable_dynamo",
    "OperatorBase": "torch._ops:OperatorBase",
    "OpOverload": "torch._ops:OpOverload",
    "OpOverloadPacket": "torch._ops:OpOverloadPacket",
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "triton_ops": "torch._library.triton:triton_ops_to_kernels",
    "active_fake_mode": "torch._guards:active_fake_mode",
    "FakeTensorMode": "torch._subclasses.fake_tensor:FakeTensorMode",
    "ConvertFrame": "torch._dynamo.convert_frame:ConvertFrame",
    "ConvertFrameAssert": "torch._dynamo.convert_frame:ConvertFrameAssert",
    "InstructionTranslatorBase": "torch._dynamo.symbolic_convert:InstructionTranslatorBase",
    "skip_code": "torch._dynamo.eval_frame:skip_code",
    "set_eval_frame": "torch._C:_dynamo.eval_frame.set_eval_frame",
    "DynamoContext": "torch._dynamo.eval_frame:_TorchDynamoContext",
    "forget_compiled_code": "torch._dynamo:reset_code_caches",
    "is_substituted": "torch._dynamo.trace_rules:is_polyfilled_callable",
    "OutputGraph": "torch._dynamo.output_graph:OutputGraph",
    "AsyncCompile": "torch._inductor.async_compile:AsyncCompile",
    "disable_dynamo": "torch._dynamo:disable",
    "innermost_fn": "torch._dynamo.eval_frame:innermost_fn",
    "dynamo_decorators": "torch._dynamo.decorators:",
    "dynamo_config": "torch._dynamo.config:",
    "DynamoStance": "torch._dynamo.eval_frame:DynamoStance",
    "counters": "torch._dynamo.utils:counters",
    "TensorifyState": "torch._dynamo.symbolic_convert:TensorifyState",
    "TracingContext": "torch._guards:TracingContext",
    "aot_config": "torch._functorch.config:",
    "aot_autograd": "torch._functorch.aot_autograd:",
    "FunctionalTensor": "torch._subclasses.functional_tensor:FunctionalTensor",
    "FakeTensor": "torch._subclasses.fake_tensor:FakeTensor",
    "from_functional": "torch:_from_functional_tensor",
    "get_proxy_mode": "torch.fx.experimental.proxy_tensor:get_proxy_mode",
    "Interpreter": "torch.fx:Interpreter",
    "GraphCall": "torch.fx.graph_module:_WrappedCall",
    "Tracer": "torch.fx.proxy:TracerBase",
    "PointwiseLowering": "torch._inductor.subgraph_lowering:PointwiseSubgraphLowering",
    "WrapperCodegen": "torch._inductor.codegen.wrapper:PythonWrapperCodegen",
    "CppScheduling": "torch._inductor.codegen.cpp:CppScheduling",
    "function_overrides": "torch._C:_EnableTorchFunction",
    "Node": "torch.fx:Node",
    "inductor_config": "torch._inductor.config:",
    "inductor_metrics": "torch._inductor.metrics:",
    "V": "torch._inductor.virtualized:V",
    "CompiledFxGraph": "torch._inductor.output_code:CompiledFxGraph",
    "output_code": "torch._inductor.output_code:",
    "GraphLowering": "torch._inductor.graph:GraphLowering",
    "ValueWithLineMap": "torch._inductor.utils:ValueWithLineMap",
    "Scheduler": "torch._inductor.scheduler:Scheduler",
    "SchedulerNode": "torch._inductor.scheduler:BaseSchedulerNode",
    "ir": "torch._inductor.ir:",
    "ExpandView": "torch._inductor.ir:ExpandView",
    "IndexPropagation": "torch._inductor.index_propagation:IndexPropagation",
    "LoopBody": "torch._inductor.loop_body:LoopBody",
    "LoopInterpreter": "torch._inductor.loop_body:InterpreterShim",
    "sympy_subs": "torch._inductor.utils:sympy_subs",
    "ModularIndexing": "torch.utils._sympy.functions:ModularIndexing",
    "CSEVariable": "torch._inductor.codegen.common:CSEVariable",
    "Kernel": "torch._inductor.codegen.common:Kernel",
    "SIMDScheduling": "torch._inductor.codegen.simd:SIMDScheduling",
    "IterationRangesRoot": "torch._inductor.codegen.simd:IterationRangesRoot",
    "TritonKernel": "torch._inductor.codegen.triton:TritonKernel",
    "texpr": "torch._inductor.codegen.triton:texpr",
    "ComboKernel": "torch._inductor.codegen.triton_combo_kernel:ComboKernel",
    "TritonScheduling": "torch._inductor.codegen.triton:TritonScheduling",
    "TemplateKernel": "torch._inductor.select_algorithm:TritonTemplateKernel",
    "TimingCache": "torch._inductor.codecache:PersistentCache",
    "heuristics": "torch._inductor.runtime.triton_heuristics:",
    "Autotuner": "torch._inductor.runtime.triton_heuristics:CachingAutotuner",
    "compile_tasks": "torch._inductor.runtime.compile_tasks:",
    "CppKernel": "torch._inductor.codegen.cpp:CppKernel",
    "CppVecKernel": "torch._inductor.codegen.cpp:CppVecKernel",
    "CppTile2DKernel": "torch._inductor.codegen.cpp:CppTile2DKernel",
    "KernelGroup": "torch._inductor.codegen.cpp:KernelGroup",
    "cexpr_index": "torch._inductor.codegen.cpp_utils:cexpr_index",
    "vector_instructions": "torch._inductor.cpu_vec_isa:valid_vec_isa_list",
    "cache_dir": "torch._inductor.runtime.runtime_utils:cache_dir",
    "write_to_cache": "torch._inductor.codecache:write",
    "KernelCache": "torch._inductor.codecache:CppPythonBindingsCodeCache",
}

_ATTRIBUTES = (
    "compiler.compile_fx",
    "compiler._recursive_joint_graph_passes",
    "compiler._recursive_post_grad_passes",
    "dynamo_decorators._set_stance",
    "compiled_autograd._enable",
    "compiled_autograd.AutogradCompilerInstance.proxy_call_aot_backward",
    "c10d._new_process_group_helper",
    "Optimizer.add_param_group",
    "aot_autograd.AOT_COUNTER",
    "aot_config.enable_autograd_cache",
    "aot_config.enable_remote_autograd_cache",
    "aot_config.force_non_lazy_backward_lowering",
    "inductor_config._config",
    "inductor_config.fx_graph_cache",
    "inductor_config.fx_graph_remote_cache",
    "TensorifyState.force_specializations",
    "Interpreter.run_node",
    "Interpreter._set_current_node",
    "GraphCall.__call__",
    "Tracer.create_node",
    "PointwiseLowering.__init__",
    "WrapperCodegen.codegen_subgraph_common",
    "CppScheduling.define_kernel",
    "Node.replace_all_uses_with",
    "Node.replace_input_with",
    "ConvertFrame.__call__",
    "ConvertFrameAssert.__call__",
    "InstructionTranslatorBase.step",
    "DynamoContext.__call__",
    "OutputGraph.__init__",
    "OutputGraph.call_user_compiler",
    "AsyncCompile.wait",
    "CompiledFxGraph.__call__",
    "CompiledFxGraph.post_compile",
    "GraphLowering.run",
    "GraphLowering.run_node",
    "GraphLowering.codegen",
    "GraphLowering.save_output_code",
    "Scheduler.free_buffers",
    "SchedulerNode.mark_run",
    "ExpandView.create",
    "IndexPropagation.propagate_sympy",
    "IndexPropagation.unwrap",
    "LoopBody.__call__",
    "LoopBody._init_with_tracing",
    "LoopBody._init_with_copy",
    "LoopBody.replace_indirect",
    "LoopInterpreter.run_node",
    "CppTile2DKernel.transform_indexing",
    "KernelGroup.codegen_group",
    "KernelGroup.call_kernel",
    "SIMDScheduling._codegen_nodes",
    "SIMDScheduling.codegen_combo_kernel",
    "SIMDScheduling.generate_kernel_code_from_nodes",
    "TritonScheduling.define_kernel",
    "TritonScheduling.benchmark_codegened_module",
    "ComboKernel.codegen_kernel",
    "ComboKernel.call_kernel",
    "TemplateKernel.call_kernel",
    "TimingCache.lookup",
    "compile_tasks._set_triton_ptxas_path",
    "heuristics.check_autotune_cache",
    "heuristics.NoTritonConfigsError",
    "TritonKernel.codegen_kernel",
    "TritonKernel.call_kernel",
    "output_code.cudagraph_post_compile",
    "output_code.cudagraph_partition_post_compile",
    "KernelCache.load_pybinding_async",
    "ir.Buffer",
    "ir.ComputedBuffer",
    "ir.Pointwise",
    "ir.Reduction",
    "ir.ReinterpretView",
    "ir.StorageBox",
    "ir.TensorBox",
)


class MovedError(UnsupportedError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"PyTorch {sys.modules['torch'].__version__} has no {name}, which diverge relies on;"
            " use a PyTorch that this diverge supports, or a newer diverge"
        )


@functools.cache
def get(name: str) -> Any:
    head, *tail = name.split(".")
    module, _, path = _HOMES[head].partition(":")
    attributes = [*filter(None, path.split(".")), *tail]
    try:
        return functools.reduce(getattr, attributes, importlib.import_module(module))
    except (ImportError, AttributeError):
        raise MovedError(".".join([module, *attributes])) from None


def check() -> None:
    has_groups = sys.modules["torch"].distributed.is_available()
    for name in (*_HOMES, *_ATTRIBUTES):
        if has_groups or not name.startswith("c10d"):
            get(name)


@contextmanager
def replace(name: str, value: Any) -> Iterator[None]:
    owner, _, attribute = name.rpartition(".")
    original = vars(get(owner))[attribute]
    setattr(get(owner), attribute, value)
    try:
        yield
    finally:
        setattr(get(owner), attribute, original)


def _hooked(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    """A stand-in for `original` that calls `hook(original, ...)`."""

    @functools.wraps(original)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return stand_in


def locate(name: str) -> tuple[Any, str]:
    """The owner of an attribute, and the attribute's own name."""
    owner, _, attribute = name.rpartition(".")
    if not hasattr(get(owner), attribute):
        raise MovedError(f"{_HOMES[owner].replace(':', '.').rstrip('.')}.{attribute}")
    return get(owner), attribute


@contextmanager
def wrap(name: str, hook: Callable[..., Any]) -> Iterator[None]:
    """Hook a method for this block, and for this thread alone."""
    owner, _, attribute = name.rpartition(".")
    thread = threading.get_ident()

    def on_this_thread(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != thread:
            return original(*args, **kwargs)
        return hook(original, *args, **kwargs)

    original = vars(get(owner))[attribute]
    if isinstance(original, classmethod):
        stand_in: Any = classmethod(_hooked(original.__func__, on_this_thread))
    else:
        stand_in = _hooked(original, on_this_thread)
    with replace(name, stand_in):
        yield
