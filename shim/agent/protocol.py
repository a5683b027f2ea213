"""The exchange between the agent and diverge. This file is its specification.

The agent sends a message as one line of JSON, and waits for one line in reply. A message is an
object with the key "event" and one key for each field of its class, inherited ones included. A
reply has just its fields. Every field is always sent, as null if there is nothing to say, and both
sides refuse a key that is missing or unknown.

No field is a float, since JSON has no infinity and no NaN. A number that may be one of those
travels as text that strtod() reads.

Tensors do not travel. The agent sends the address of a description, and diverge reads that and the
elements out of the agent's memory before it replies.

An op is named by its position among the nodes of Dynamo's graph, and a launch by its position in
the list that `Code` gave.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args, get_origin

# A document that diverge stores or hands on without reading it. It holds no infinity and no NaN.
Json: TypeAlias = Any
# The address of a `struct shim_tensor`, or 0 for no tensor.
TensorAddress: TypeAlias = int
# How a tensor leaves compiled code: returned, as an input that was changed in place, as an input's
# gradient, or as the argument of a custom op.
Role: TypeAlias = Literal["output", "input", "gradient", "argument"]
# A "library" call is not generated, and a "subgraph" is the body of a branch or a loop.
KernelKind: TypeAlias = Literal["cpp", "triton", "library", "subgraph", "other"]
# "examine" a call of a new kind. "check" a later one at its outputs first, or "reexamine" it at
# once if its graph draws random numbers. Once a graph has a fault, only "watch" the outputs for a
# NaN or an infinity, or "skip" the call if nothing more can be learnt.
Treatment: TypeAlias = Literal["examine", "check", "reexamine", "watch", "skip"]
# An undeclared "write" or "alias"; a "fake" kernel that is wrong; or the op was "dropped", as it
# declares no result and no write.
BreachKind: TypeAlias = Literal["write", "alias", "fake", "dropped"]
# The script's "real" call; or that call again: "uncompiled", as Dynamo "captured" it with each
# graph run eagerly, or with the graphs of another "backend" run as that compiled them.
RunCode: TypeAlias = Literal["real", "uncompiled", "captured", "backend"]
# A "derivative" is a forward-mode tangent, or the fact that a tensor has a gradient function.
# "draws" is the fact that the call moved the state of Python's `random`.
# "layout" and "strides" are a result's.
ItemRole: TypeAlias = Literal[
    "result", "state", "layout", "strides", "derivative", "gradient", "draws", "exception"
]


@dataclass
class Empty:
    """The reply that only lets the agent go on."""


@dataclass
class Place:
    """The forward or the backward of one call of a compiled graph."""

    # The graph's number, from 0.
    graph: int
    # The call's number among those of its graph, from 1.
    call: int
    # It is the call's backward.
    backward: bool
    # The user's file that made the call, if one is on the stack.
    file: str | None
    # The line in that file.
    line: int | None

    def parts(self) -> tuple[int, int, bool, str | None, int | None]:
        """The first arguments of a message about this place."""
        return self.graph, self.call, self.backward, self.file, self.line

    def where(self, op: int | None = None) -> "Where":
        return Where(*self.parts(), op)


@dataclass
class Where:
    """As much of a `Place` as is known or matters."""

    # The graph's number.
    graph: int | None = None
    # The call's number.
    call: int | None = None
    # Whether it is the backward; null if it concerns neither phase alone.
    backward: bool | None = None
    # The user's file that made the call.
    file: str | None = None
    # The line in that file.
    line: int | None = None
    # The op that it concerns.
    op: int | None = None

    def parts(
        self,
    ) -> tuple[int | None, int | None, bool | None, str | None, int | None, int | None]:
        """The first arguments of `Unchecked`."""
        return self.graph, self.call, self.backward, self.file, self.line, self.op


@dataclass
class Occasion:
    """When a call was made, in the user's terms."""

    # The training step, from 1, if the script has an optimiser and the call records gradients.
    step: int | None
    # The id of the test that pytest is running.
    test: str | None
    # The innermost file on the stack that belongs to no installed library.
    file: str | None
    # The line in that file.
    line: int | None


@dataclass
class TensorPair:
    """Two tensors that should agree."""

    # What the compiled code had.
    compiled: TensorAddress
    # What it is held against.
    expected: TensorAddress


@dataclass
class TextSides:
    """A property in words, on each side."""

    # The compiled side's; null if it cannot be written down.
    compiled: str | None
    # Eager's; likewise.
    eager: str | None


@dataclass
class IntegerSides:
    """A property that is one integer, on each side."""

    # The compiled side's.
    compiled: int
    # Eager's.
    eager: int


@dataclass
class SizesSides:
    """A property that has an integer for each dimension, on each side."""

    # The compiled side's.
    compiled: list[int]
    # Eager's.
    eager: list[int]


# Every process that has a socket: the script's, its children that compile, and each helper.


@dataclass
class StartingReply:
    """Lets the agent allow a debugger in."""

    # diverge's process id. Its descendants may trace this process.
    tracer: int


@dataclass
class Starting:
    """The first message, sent as the interpreter starts, or as a child process connects."""

    event = "starting"
    reply = StartingReply


@dataclass
class Joining:
    """A child process says who it is, between `Starting` and `Hello`."""

    event = "joining"
    reply = Empty

    # The path of its main module; or what stands for that, as "-c".
    script: str
    # What follows that on its command line.
    arguments: list[str]
    # Its name, if multiprocessing started it.
    name: str | None
    # Its rank in a distributed run.
    rank: int | None
    # How many ranks there are.
    world_size: int | None


@dataclass
class CallRange:
    """Some consecutive calls of a graph."""

    # The first one's number.
    first: int
    # The last one's number.
    last: int


@dataclass
class HelloReply:
    """Comes once the debugger has attached, if one is to."""

    # Observe the script; run it with compilation off, for --check-dynamo; or be a helper.
    do: Literal["observe", "run_eagerly", "help"]
    # For the script's random generators. A helper ignores it.
    seed: int
    # For "observe": the path of the ledger's file, a space, and where that path leads. The whole of
    # it also names the abstract socket that child processes connect to.
    ledger: str | None
    # For "observe": the calls that --calls names; or null for all.
    calls: list[CallRange] | None


@dataclass
class Hello:
    """Follows `Starting`, once the shim is loaded."""

    event = "hello"
    reply = HelloReply

    # The shim's SHIM_ABI.
    abi: int
    # The interpreter's process id.
    pid: int
    # The interpreter's path.
    python: str
    # Its version, as "3.12.4".
    python_version: str
    # The address of the shim's marker function, where the debugger stops.
    marker: int
    # The address of the `struct shim_stop` that says why the marker was called.
    stop: int
    # The address of two 64-bit words: the address and length of a `Running`, or 0 if there is none.
    running: int
    # The descriptor of the file that Python writes its threads' stacks to.
    stacks: int
    # The signal that makes it do so.
    stacks_signal: int
    # The folders of Python's library and of the agent, whose frames are not the user's.
    libraries: list[str]


@dataclass
class Fatal:
    """The agent gives up. A script that has begun runs on alone; a helper ends.

    sitecustomize.py writes this one by hand, for a Python that cannot read this file.
    """

    event = "fatal"
    reply = Empty

    # Why, for the user.
    message: str


# The script's process, outside any call.


@dataclass
class Torch:
    """The script has imported PyTorch."""

    event = "torch"
    reply = Empty

    # PyTorch's version.
    version: str


@dataclass
class Uncaught:
    """The script is ending with an exception, or for want of CUDA."""

    event = "exception"
    reply = Empty

    # Its type and first line.
    message: str
    # The script asked for CUDA, and there is none.
    no_cuda: bool


@dataclass
class Calling:
    """In a child process, an outermost compiled call begins or ends.

    A child may be killed at any other time, with nothing left unchecked.
    """

    event = "calling"
    reply = Empty

    # It begins.
    active: bool


@dataclass
class Unchecked(Where):
    """Something could not be checked. It may be sent at any time after `Hello`.

    A process with no socket appends the same line to the ledger's file, and gets no reply.
    """

    event = "unchecked"
    reply = Empty

    _: dataclasses.KW_ONLY
    # What was not checked.
    what: str
    # Why not.
    why: str
    # Without it, nobody knows whether the results agree, so its entry in the ledger stays open.
    essential: bool
    # The examination in progress, if there is one, will not be finished.
    abandoned: bool
    # What the user can do about it. Only an essential note has this key in the report.
    remedy: str | None


@dataclass
class Compiling:
    """Inductor's compile, with the shadow after it, begins or ends."""

    event = "compiling"
    reply = Empty

    # It begins.
    active: bool


@dataclass
class Frame:
    """One line of the user's stack."""

    # Its absolute path.
    file: str
    # From 1.
    line: int
    # The function's name, or "" if it is not known.
    function: str


@dataclass
class Op:
    """A node of Dynamo's graph. The origins file has it as it is, without a null file and line."""

    # Its name for users, as "softmax".
    op: str
    # The path of the module that it is in, as "h.5.mlp"; or "".
    module: str
    # The node's name in the graph's text.
    name: str
    # The user's frames, from the outermost in.
    stack: list[Frame]
    # The innermost frame's file; null inside a stock module, where the caller's line stands in.
    file: str | None
    # That frame's line.
    line: int | None


@dataclass
class Graph:
    """A graph has been compiled, or has failed to. This opens its entry in the ledger."""

    event = "graph"
    reply = Empty

    # Its number.
    graph: int
    # Dynamo's graph, as Python.
    source: str
    # An item for each node; null for one that calls nothing.
    ops: list[Op | None]


# One call of a compiled graph.


@dataclass
class CallReply:
    """Says how closely to look at it."""

    # What to do with this call.
    do: Treatment
    # --check-dynamo wants its `TraceCall`.
    trace: bool


@dataclass
class Call(Place):
    """A forward or a backward is about to run. This opens its entry in the ledger."""

    event = "call"
    reply = CallReply

    # The same for calls whose inputs have the same shapes.
    signature: str
    # A backward has its forward's.
    occasion: Occasion


@dataclass
class Tap:
    """A line that a twin adds to its kernel. The origins file has it as it is, nulls included."""

    # The line of the real kernel's source that it follows, from 1.
    line: int
    # The kernel's variable that it stores.
    variable: str
    # The number of the tensor that it stores into, within this launch.
    slot: int
    # The lowered graph's name for the value.
    value: str
    # The op that the value belongs to.
    op: int | None
    # It shows the value as something reads it, and not as it is computed.
    read: bool
    # The op that reads it.
    reader: int | None
    # Its code, with "@" in place of the slot.
    text: str


@dataclass
class Store:
    """A value that a launch leaves in a buffer. The origins file has it as it is."""

    # The buffer's position among the launch's arguments.
    argument: int
    # The lowered graph's name for the value.
    value: str
    # The op that the value belongs to.
    op: int | None


@dataclass
class CodeLaunch:
    """One statement of the wrapper that runs a kernel."""

    # The kernel's name.
    name: str
    # What sort of code it is.
    kind: KernelKind
    # The kernel's source, or "" if it has none.
    source: str
    # The statement's line in the wrapper.
    line: int
    # The C type of each argument.
    argtypes: list[str]
    # The path of the shared library that a C++ kernel was built into.
    library: str | None
    # It adds atomically, so its bits may differ from run to run.
    atomic: bool
    # The taps of its twin.
    taps: list[Tap]
    # What it leaves in buffers.
    stores: list[Store]


@dataclass
class Code:
    """A phase's generated code is about to run for the first time."""

    event = "code"
    reply = Empty

    # The graph's number.
    graph: int
    # It is the backward's code.
    backward: bool
    # The generated wrapper.
    source: str
    # The graph that Inductor lowered, as Python; null if there is no plan.
    lowered: str | None
    # In the order that the wrapper has them.
    launches: list[CodeLaunch]
    # Inductor's settings for building C++, as an object. It goes into the origins file.
    options: Json
    # The real compile took this code from a cache.
    cached: bool
    # The shadow's wrapper is not the real one, so its plan is not used.
    unplanned: bool
    # The shadow's wrapper or kernels are not the real ones.
    differs: bool


@dataclass
class Real(Place):
    """The real pass of a call that will be examined begins. The marker's stops follow."""

    event = "real"
    reply = Empty


@dataclass
class RunningStorage:
    """The memory behind some arguments of a running kernel."""

    # Its length.
    bytes: int
    # The address of its first byte.
    address: int


@dataclass
class Running:
    """A C++ kernel of the real pass is running.

    This is not sent. It lies where `Hello.running` says, to be read if the kernel never returns.
    """

    event = "running"
    reply = Empty

    # The graph's number.
    graph: int
    # The call's number.
    call: int
    # It is in the call's backward.
    backward: bool
    # Which launch it is.
    launch: int
    # As in `Launch`. A launch that is saved from here has null for buffers, sizes and triton.
    arguments: Json
    # The storages that `arguments` numbers.
    storages: list[RunningStorage]
    # When it began, in milliseconds of CLOCK_MONOTONIC.
    since_ms: int


@dataclass
class DeviceFault(Place):
    """The device reported a fault during the real pass."""

    event = "device_fault"
    reply = Empty

    # The launch that was running.
    launch: int
    # The device's own words.
    message: str


@dataclass
class CudaGraph(Place):
    """The real pass has ended, and a CUDA graph hid its buffers."""

    event = "cuda_graph"
    reply = Empty

    # What the CUDA graph did with the call.
    how: Literal["recorded", "replayed"]


@dataclass
class CutShort(Place):
    """The script's own code has ended the call, so it has no results and its entry is withdrawn."""

    event = "cut_short"
    reply = Empty


@dataclass
class Raised(Place):
    """The call or its compile raised an exception, and eager has been run on the same inputs."""

    event = "raised"
    reply = Empty

    # Its type and first line.
    exception: str
    # The compiler raised it.
    compiling: bool
    # Eager raised one too.
    eager_raised: bool
    # Each tensor that a custom op was given, beside eager's.
    arguments: list[TensorPair]


@dataclass
class Breach(Place):
    """A custom op has broken what its registration declares. The call is not examined further."""

    event = "breach"
    reply = Empty

    # The op; null if it is no node of Dynamo's graph.
    op: int | None
    # Its name, as "mylib::scale".
    name: str
    # What it broke.
    kind: BreachKind
    # For "write" and "alias", an argument's name. For "fake", what it gave, as "shape [1, 8]".
    real: str | None
    # For "fake": what the fake kernel returned.
    declared: str | None


@dataclass
class CheckedOutput:
    """One output of a later call. If the sides are not both tensors, both addresses are 0."""

    # How it leaves the compiled code.
    role: Role
    # Its position among those of that role.
    position: int
    # What the compiled code gave.
    compiled: TensorAddress
    # What eager gave.
    eager: TensorAddress
    # What eager gave in float64, if that was asked for.
    float64: TensorAddress
    # A mask of the elements that are defined, or 0 if all are.
    seen: TensorAddress


@dataclass
class CheckReply:
    """Says whether the outputs settle it."""

    # They "agree", and the call's entry is closed; "examine" the call; or check again in "float64".
    do: Literal["agree", "examine", "float64"]
    # For "float64": which to send again, as positions in the message's list. Otherwise empty.
    outputs: list[int]


@dataclass
class Check(Place):
    """A later call has returned, and is shown beside eager's run on the same inputs."""

    event = "check"
    reply = CheckReply

    # All of them; or, the second time, those that were asked for.
    outputs: list[CheckedOutput]
    # This is the second time.
    in_float64: bool
    # The call is only watched. Eager has not been run, and "agree" says only that nothing is new.
    watched: bool


# The examining pass. `Examine` opens it. Each launch then gives `Kernel`, `Stray`, `Buffers`,
# `Screen`, `Twin`, its `Tensor`s and `Launch`, as far as they apply. The outputs' `Tensor`s and
# `Forms` follow, and `Examined` begins the end.


@dataclass
class ExamineReply:
    """Says how to find the values inside kernels."""

    # Run every twin, with no `Screen` first.
    all_twins: bool
    # Show every inner value, and give each tensor its `float64`. Otherwise these are asked for.
    all_values: bool


@dataclass
class Examine(Place):
    """The examining pass of a call begins."""

    event = "examine"
    reply = ExamineReply

    # A call of this kind has been examined before, or this pass only prepares for a backward.
    later: bool
    # The size of all the tensors in eager's run of the call, its inputs included.
    bytes: int


@dataclass
class KernelReply:
    """Comes late if the user has paused here."""

    # Keep the launch's arguments, and send `Launch` after its tensors.
    save: bool


@dataclass
class Kernel:
    """A launch is about to be run again."""

    event = "kernel"
    reply = KernelReply

    # Which.
    launch: int


@dataclass
class Stray:
    """A kernel that ran on fenced copies has touched memory outside one of its buffers."""

    event = "stray"
    reply = Empty

    # The launch.
    launch: int
    # The buffer's position among its arguments.
    argument: int
    # It wrote there, and did not only read.
    write: bool
    # The buffer's length.
    bytes: int
    # The byte that it touched, counted from the buffer's start.
    offset: int
    # Nothing but masked loads leaves this buffer.
    masked: bool = False
    # What those loads find outside it changes a result.
    used: bool = False


@dataclass
class Buffers:
    """The wrapper is at a boundary. diverge compares digests with the real pass's."""

    event = "buffers"
    reply = Empty

    # The boundary's number, as the marker gave it in the real pass.
    boundary: int
    # The latest launch.
    launch: int
    # The buffers that are whole here, in the real pass's order.
    tensors: list[TensorAddress]


@dataclass
class ScreenReply:
    """Says whether the twin is needed."""

    # The buffers are so plainly right that it is not.
    cleared: bool


@dataclass
class Screen:
    """Asks whether the buffers of a kernel that has a twin are plainly right."""

    event = "screen"
    reply = ScreenReply

    # Each buffer that it wrote, beside eager's replay of it; that is 0 if it is not known.
    pairs: list[TensorPair]
    # If they are cleared, the twin is not run. Otherwise it has been, and was not faithful.
    spares: bool


@dataclass
class TunedReply:
    """Says whether the kernel is in doubt, or all candidates are wanted."""

    # Run each of its autotuner's candidates, and show its results with their `Candidate`.
    try_each: bool


@dataclass
class Tuned:
    """The results of a Triton kernel have been shown."""

    event = "tuned"
    reply = TunedReply

    # The launch.
    launch: int


@dataclass
class TwinReply:
    """Says whether to believe the twin's taps."""

    # It wrote the same bits as the real kernel.
    faithful: bool
    # It did not, and nothing has been recorded. Send `Twin` again, for it or one with fewer taps.
    again: bool


@dataclass
class Twin:
    """A twin has run."""

    event = "twin"
    reply = TwinReply

    # The launch.
    launch: int
    # Each buffer that the real kernel wrote, beside the twin's.
    pairs: list[TensorPair]
    # How many taps met an index outside their value.
    taps_outside: int
    # No other twin will be tried for this launch.
    last: bool


@dataclass(frozen=True)
class Slab:
    """A stretch of indices along one dimension of a tensor, with all of the others."""

    # That dimension.
    dim: int
    # The first index.
    start: int
    # How many.
    length: int


@dataclass
class Replay:
    """Asks for eager's ops to be run on the compiled side's inputs, up to the tensor on trial."""

    # In "eager"'s dtypes; the same with the kernel's random numbers "redrawn"; in "float64" or
    # "float32"; with "noisy" rounding; or through the graph that Inductor "lowered". Or the
    # "residual" of an experiment: for a result, the lowered op less eager's, both in float64; for a
    # step, the kernel's sum less the exact one, on terms that add up exactly. Or that sum
    # "emptied", with every term cut to zero. Or as an "alternative" of the region has it. Or the
    # whole "graph" in float64, from eager's own values. For "steps", send the `Tensor` of each step
    # that waits, and then a `Replayed` with no tensor.
    precision: Literal[
        "eager",
        "redrawn",
        "float64",
        "float32",
        "noisy",
        "lowered",
        "residual",
        "emptied",
        "alternative",
        "steps",
        "graph",
    ]
    # From the nearest compiled values "seen"; from those "stored" in buffers; from those and the
    # "suspects", which are the taps that were not `agreed`; or from the "inputs".
    depth: Literal["seen", "stored", "suspects", "inputs"]
    # For "noisy": the number of the sample, which seeds the noise. For "residual": from 1 on, the
    # same for noise in the constants that the compiler has folded. For "alternative": its
    # position in `Region.alternatives`.
    sample: int


@dataclass
class TensorReply:
    """Either asks for a replay, with the rest null or false; or says what to do with the tensor."""

    # Run this, and send `Replayed`.
    replay: Replay | None
    # The part of the replay's result that is wanted; null for all of it.
    slab: Slab | None
    # The number by which later messages of this pass name it. Null for an inner value, a read, and
    # a tensor that could not be read.
    id: int | None
    # Later replays start from the compiled tensor, in place of eager's.
    adopt: bool
    # Keep its own error, which an `Experiment` may carry to the outputs.
    keep: bool
    # Its trial cleared it, so the random numbers that its op drew are eager's.
    agreed: bool
    # It comes from other random numbers than eager's. The references take it as their own.
    pin: bool
    # Send an `Input` for each name in `given` that this pass has not sent yet.
    inputs: bool
    # It may be wrong, so show the inner values of its launch, if they have not been.
    inner: bool


@dataclass
class Origin:
    """Where in the kernels a value was found."""

    # The lowered graph's name for it.
    value: str
    # The launch that showed it; -1 before the first.
    launch: int
    # It was read from the real kernel's buffer, and not from a tap.
    stored: bool
    # It lies in a buffer at some time, wherever it was read.
    in_memory: bool
    # It does not come from a twin that was unfaithful.
    trusted: bool
    # The same for taps of one launch that read the same variables; 0 for a buffer.
    variable: int
    # The op that was reading it, if a tap showed it as it was read.
    reader: int | None


@dataclass
class ResultFacts:
    """What the two programs say of an op's result."""

    # It is only a window on a storage that another op made.
    view: bool
    # It is a view that chooses its elements, and does not just renumber them.
    selects: bool
    # The op that made its storage.
    writer: int | None
    # The op that next changes that storage, if the kernel that read it also writes there.
    overwriter: int | None
    # The dtype that the compiler gave it, and eager's. Null for a read.
    dtype: TextSides | None
    # The strides that the compiler believes eager gives it, and eager's. Null for a read, and if
    # they depend on a size that is not known.
    strides: SizesSides | None
    # A graph pass touched something between the op's inputs and this result. False for a read.
    rewritten: bool
    # In a backward, it is the op's own result and no gradient: a checkpoint's, or a Function's.
    itself: bool


@dataclass
class OutputFacts:
    """Which output a tensor is. It counts as stored, in memory and trusted, and has no launch."""

    # How it leaves the compiled code.
    role: Role
    # Its position among those of that role.
    position: int
    # It needs no entry of its own if it is just what a kernel was seen to write.
    listed: bool
    # It is only a window on a storage that another op made, or on an input.
    view: bool


@dataclass
class StepFacts:
    """A step of the lowered graph, to be tried on its own inputs as the kernel had them.

    It is not recorded. Its `eager` is the step in the kernel's arithmetic, with any Python number
    rounded to the step's dtype. A replay gives that as it is, and this message rounded.
    """

    # For a sum whose terms are known, how many go into one element. Otherwise 0.
    terms: int


@dataclass
class Alternative:
    """One op goes wrong in a way that would spoil a later op's result, though that op is right."""

    # That op.
    op: int
    # Its write in place does not reach an argument. Otherwise it is given another Python number.
    lost_write: bool


@dataclass
class Region:
    """What a replay of a tensor covers: eager's ops, back to the nearest compiled values seen."""

    # Those ops, in order. The last is the one to blame.
    ops: list[int]
    # Those before the last whose results the compiler may have kept, though they were not seen.
    hidden: list[int]
    # The ids of the compiled tensors that they start from.
    inputs: list[int]
    # The names of the call's own inputs that they start from.
    given: list[str]
    # What the compiled side may have computed instead.
    alternatives: list[Alternative]
    # Every compiled value that the replay starts from was read from a buffer.
    from_buffers: bool
    # A float16 or bfloat16 tensor takes part.
    half: bool
    # What lets these ops round more than float32 does. A tensor's entry has no such key if null.
    cause: Literal["tf32", "atomic"] | None
    # What the compiled side computed it from is not known exactly, so no op may be accused.
    doubtful: bool
    # The first op whose random numbers are not yet known to be eager's.
    random_op: int | None
    # Some of their steps are large, and are tried only if a `Replay` asks for that.
    steps_wait: bool
    # One of them is given an infinity as a Python number, as a mask is.
    fills: bool


@dataclass
class Candidate:
    """Those of the autotuner's configurations for a launch that write the same bits."""

    # Its number among that launch's groups.
    group: int
    # Each in words.
    configurations: list[str]
    # The first of them is the one that the autotuner chose.
    chosen: bool


@dataclass(kw_only=True)
class Tensor:
    """A compiled tensor, beside its references. A result or an output goes on trial.

    diverge may read these tensors until a reply asks for no replay.
    """

    event = "tensor"
    reply = TensorReply

    # An op's "result"; a result as a later op "read" it; an "inner" value of an op; an "output".
    kind: Literal["result", "read", "inner", "output"]
    # The op that it belongs to. Only an output may have none.
    op: int | None
    # Its position among the results of eager's run; null if it is not one.
    order: int | None
    # Null for an output and a step, and only then.
    origin: Origin | None
    # For a result and a read.
    result: ResultFacts | None
    # For an output.
    output: OutputFacts | None
    # For an inner value that goes on trial.
    step: StepFacts | None
    # For a result and an output.
    region: Region | None
    # The tensor itself.
    compiled: TensorAddress
    # A mask of the elements that were seen and are defined, or 0 if all are.
    seen: TensorAddress
    # The same tensor in eager's run of the whole graph.
    eager: TensorAddress
    # The same in float64; 0 for an integer or a boolean, and without `ExamineReply.all_values`.
    float64: TensorAddress
    # For a read: the result as it was written. Otherwise 0.
    written: TensorAddress
    # For a result of one of these, and not of the script's call. It is tried, and is not recorded.
    candidate: Candidate | None
    # If it is best tried in slabs, the first of them.
    slab: Slab | None


@dataclass
class Replayed:
    """Answers a `Replay`."""

    event = "replayed"
    reply = TensorReply

    # What it gave, or 0.
    tensor: TensorAddress
    # With the first replay of a slab that is not contiguous, a packed copy of that slab of
    # the tensor on trial. Otherwise 0.
    compiled: TensorAddress
    # The same of its mask.
    seen: TensorAddress
    # Why it gave nothing, if it raised.
    why: str | None
    # It should have worked: this is no limit that is known.
    broken: bool


@dataclass
class Input:
    """One of the call's own inputs, for the capture. `TensorReply.inputs` asks for it."""

    event = "input"
    reply = Empty

    # Its name for users.
    name: str
    # Its value before the call.
    tensor: TensorAddress


@dataclass
class LaunchStorage:
    """The memory behind some arguments of a launch, as it was before the launch."""

    # Its length.
    bytes: int
    # Its contents, as uint8; or 0 if nothing had written it yet.
    data: TensorAddress


@dataclass
class Launch:
    """A launch's arguments, for the capture's `saved_launches`. `KernelReply.save` asks for it."""

    event = "launch"
    reply = Empty

    # Which.
    launch: int
    # A list. A tensor is an object with its storage's number, dtype, offset, shape and strides; a
    # finite number is itself; anything else is null.
    arguments: Json
    # The storages that `arguments` numbers.
    storages: list[LaunchStorage]
    # An object that has, under its name, each value that the launch wrote, as in `arguments`.
    buffers: Json
    # The symbolic sizes that its taps need.
    sizes: list[int]
    # A Triton kernel's device and launch configuration.
    triton: Json | None


@dataclass
class Form:
    """All about an input, an output or a custom op's argument, but its elements.

    A property that does not apply is null, and counts as the same on both sides.
    """

    # Which of those it is.
    role: Role
    # Its position among those of that role; for an argument, among its op's.
    position: int
    # The op that gave it, changed it in place, or takes it.
    op: int | None
    # The id of its `Tensor`.
    id: int | None = None
    # Its dtype; or its Python type, if either side is no tensor.
    dtype: TextSides | None = None
    # Its shape.
    shape: SizesSides | None = None
    # Its strides.
    strides: SizesSides | None = None
    # Eager's fills a stretch of memory, so the strides ought to agree.
    dense: bool = False
    # The position in `Forms.forms` of the first that shares its memory.
    memory: IntegerSides | None = None
    # The position there of the first that is the same Python object.
    object: IntegerSides | None = None
    # For an input that eager leaves alone: its value after the compiled call, and before.
    unchanged: TensorPair | None = None
    # For an output that is a Python value and was not just read out of a tensor: its repr.
    number: TextSides | None = None
    # The ops that computed that value.
    ops: list[int] = dataclasses.field(default_factory=list)
    # That value depends on a tensor's elements.
    from_data: bool = False


@dataclass
class Forms:
    """Follows the outputs' `Tensor`s."""

    event = "forms"
    reply = Empty

    # A forward's inputs, with null for one that is no tensor, and its outputs. Then, in either
    # phase, the arguments of custom ops.
    forms: list[Form | None]


@dataclass
class Experiment:
    """Asks for an eager run with one thing changed."""

    # Add one tensor's own "error", or only the "signs" of its zeros and NaNs; leave some
    # "unrounded"; or move the "inputs" by one ULP. Or
    # run the lowered graph in float64, "mended" with eager's ops for some tensors. `Carried` then
    # has the captured graph for `eager` and the plain lowered one for `compiled`, in float64 too.
    what: Literal["error", "signs", "unrounded", "inputs", "mended"]
    # The ids of those tensors.
    ids: list[int]
    # The ids of the outputs to show.
    outputs: list[int]


@dataclass
class ExaminedReply:
    """Either asks for an experiment, or ends the pass. It comes late if the user has paused."""

    # Run this, and send `Carried`.
    experiment: Experiment | None
    # The pass has ended with a finding, so send `Recipe`. False while there is an experiment.
    recipe: bool


@dataclass
class Examined:
    """Everything that the pass could see has been shown."""

    event = "examined"
    reply = ExaminedReply

    # How many outputs should have been shown; null if the pass only prepares for a backward.
    outputs: int | None
    # The ops that have a result in this phase, in order.
    ops: list[int]
    # Those of them that no replay covered.
    unreached: list[int]
    # How many values the lowered graph computes.
    values: int
    # How many of those were seen.
    values_seen: int


@dataclass
class CarriedOutput:
    """One output of an experiment."""

    # As the changed eager run gave it.
    carried: TensorAddress
    # As eager gave it.
    eager: TensorAddress
    # As the compiled code gave it.
    compiled: TensorAddress


@dataclass
class Carried:
    """Answers an `Experiment`."""

    event = "carried"
    reply = ExaminedReply

    # Null if the run failed. For "mended", all of them, in the order asked for.
    outputs: list[CarriedOutput] | None
    # Another `Carried` follows, with further outputs. The reply to this one asks for nothing.
    more: bool


# What `diverge extract` needs of a call that has a finding.


@dataclass
class Machine:
    """What a bug report says of the machine. What is not known is null, in the report too."""

    # Its model, and the vector instructions that PyTorch uses.
    processor: str | None = None
    # The first line of the C++ compiler's --version.
    compiler: str | None = None
    # The GPU's name, and CUDA's version.
    gpu: str | None = None
    # Triton's version.
    triton: str | None = None
    # The CUDA that PyTorch was built for, and its commit.
    torch_build: str | None = None
    # The distribution, the kernel and the C library.
    system: str | None = None


@dataclass
class RecipeReply:
    """Says whether the capture has room for the call's inputs."""

    # Send a `Storage` for each storage that the recipe numbers.
    save: bool


@dataclass
class Recipe(Place):
    """Describes a call, so that a script can make it again. `ExaminedReply.recipe` asks for it."""

    event = "recipe"
    reply = RecipeReply

    # The contents of the recipe's file.
    recipe: Json
    # The length of all its inputs' storages.
    bytes: int
    # Where it ran.
    machine: Machine


@dataclass
class Storage(Place):
    """The memory behind some of a recipe's inputs."""

    event = "storage"
    reply = Empty

    # Its number in the recipe.
    number: int
    # Its contents, as uint8.
    tensor: TensorAddress


# An outermost compiled call against the user's own Python. `Compare` opens it. Each run that
# diverge orders gives its `Step`s, if it is traced, and then its `Account`.


@dataclass
class Owing:
    """A call has results that only its comparison with Python can clear, or no longer has."""

    event = "owing"
    reply = Empty

    # It has. If the run ends first, that is an open entry of the ledger.
    active: bool


@dataclass
class Assignment:
    """The Python numbers that one statement gave to one local variable or parameter, in one run."""

    # The user's file.
    file: str
    # The line in it.
    line: int
    # The variable.
    name: str
    # In turn, as Python writes them.
    values: list[str]


@dataclass
class Run:
    """Asks for the call to be run once more, from the state that it began in."""

    # What to run.
    code: RunCode
    # Send a `Step` for each tensor.
    traced: bool
    # Change "nothing"; the seeds and uninitialised memory, which are left to "chance"; the answer
    # to whether it is "compiling"; or forget what was compiled, with its "guards".
    change: Literal["nothing", "chance", "compiling", "guards"]
    # For "chance".
    seed: int
    # Its tensors must stay readable until the comparison ends.
    keep: bool
    # In an uncompiled run: this statement assigns these values in place of its own.
    impose: Assignment | None


@dataclass
class AccountReply:
    """Either asks for a run, or ends the comparison."""

    # Make this one, and send its `Account`.
    run: Run | None
    # Null while there is a run.
    outcome: Literal["agrees", "fault", "undecided"] | None
    # For "undecided": why, for the user.
    why: str | None


@dataclass
class Earlier:
    """An outermost compiled call."""

    # The user's file that made it.
    file: str | None
    # The line in that file.
    line: int | None
    # Its number among that line's calls of that function, from 1.
    call: int


@dataclass(kw_only=True)
class Compare(Where):
    """The call or its backward has ended. `graph` is the last of Inductor's that it called."""

    event = "compare"
    reply = AccountReply

    # It called a graph of any backend.
    has_graphs: bool
    # There is an account of the script's own call. A backward that is covered has none.
    has_real: bool
    # What lies between the captured graphs and the script's results is checked in another way.
    covered: bool
    # Its backend handed pieces to Inductor. They are examined, and a further run has them eagerly.
    has_pieces: bool
    # The compiler raised an exception.
    compiler_raised: bool
    # For a backward: the size of the tensors that may get a gradient. Otherwise 0.
    gradient_bytes: int
    # The name of its backend, if that is neither Inductor nor eager.
    backend: str | None
    # The call that compiled the first graph that this one reused.
    earlier: Earlier | None
    # When it was made.
    occasion: Occasion


@dataclass
class Hook:
    """A hook on a module or on a tensor."""

    # Its function's name.
    name: str
    # The user's file that called the module, or made the tensor.
    file: str | None
    # The line in that file.
    line: int | None


@dataclass
class Line:
    """The user's innermost line. For an op of a backward, outside a hook, its forward's."""

    # The file.
    file: str | None
    # The line in it.
    line: int | None
    # The hook that it lies in.
    hook: Hook | None = None


@dataclass
class Step:
    """A tensor of a traced run. Steps are numbered from 0 in each run."""

    event = "step"
    reply = Empty

    # The process that has the tensor.
    pid: int
    # The op that made it or wrote to it; null for a tensor that no op was seen to make.
    op: str | None
    # What the user calls that op, as "linear"; in a backward, the op whose gradient it computes.
    name: str
    # The op's arguments that are no tensors, in words.
    scalars: str
    # Where the op ran.
    line: Line
    # The steps that gave its other arguments.
    parents: list[int]
    # The same inputs must give the same result on both sides: it is not NumPy's, nor a draw.
    exact: bool
    # It ran in a backward.
    backward: bool = False
    # The tensor.
    tensor: TensorAddress = 0


@dataclass
class Item:
    """One thing that the caller can see. What an account does not list is as it was before."""

    # What sort of thing.
    role: ItemRole
    # Its name, as "result[0]" or "self.cache['keys']". It is the same in each run.
    path: str
    # Its value in words; for a tensor, its dtype and shape.
    text: str
    # The same before the call.
    before: str
    # Its elements, if it is a tensor, an array or a float.
    tensor: TensorAddress = 0
    # It is a Python float.
    is_float: bool = False
    # It is large, and shows no sign of a write.
    untouched: bool = False
    # For a derivative, a layout or strides: the path of its tensor.
    primal: str | None = None
    # For a result: the path of another result, if this is a view of that very tensor.
    base: str | None = None
    # In a traced run: the step that gave the tensor.
    step: int | None = None
    # In a traced, uncompiled run: the line that last changed it, returned it or raised it.
    # In the real one: the line at which Dynamo raised it.
    line: Line | None = None


@dataclass
class Breached:
    """What a custom op broke as a captured graph ran. The first four are as in `Breach`."""

    # Its full name.
    name: str
    # What it broke.
    kind: BreachKind
    # What it did.
    real: str | None
    # What it declared.
    declared: str | None
    # What the user calls it.
    op: str
    # Where it is called.
    line: Line


@dataclass
class Account:
    """Answers a `Run`."""

    event = "account"
    reply = AccountReply

    # The process that has the tensors.
    pid: int
    # What the run left; null if it failed without its "guards", or with values to `impose`.
    items: list[Item] | None
    # The path of something that it gave or changed, and that cannot be compared.
    unread: str | None
    # In a traced run: the steps whose values Python may have read.
    exits: list[int]
    # In a traced, uncompiled run: it read the "clock" or the like, or made "draws" outside PyTorch.
    chance: Literal["clock", "draws"] | None = None
    # For "draws": the line that makes them, if only one does.
    drew_at: Line | None = None
    # In another traced run: a path that changed while Dynamo was tracing.
    changed_by_tracing: str | None = None
    # The name of a function of the call's that Dynamo was told not to run each time.
    exempt: str | None = None
    # In a captured run: the first breach by a custom op.
    breached: Breached | None = None
    # In a fork that is traced or has no "guards": what Python assigned, or Dynamo as it traced.
    assignments: list[Assignment] | None = None


# --check-dynamo. The first run traces each captured graph, and the second the script itself.


@dataclass
class TraceCallReply:
    """Says whether there is room for more."""

    # There is not, so send no `Trace` for this call.
    skip: bool


@dataclass
class TraceCall:
    """The `Trace`s that follow belong to a call of a compiled function."""

    event = "trace_call"
    reply = TraceCallReply

    # The user's file that made the call.
    file: str | None
    # The line in that file.
    line: int | None
    # It is a new call, and not a further graph of the latest one.
    fresh: bool


@dataclass
class Trace:
    """A tensor that the call starts from, or that one of its lines gives."""

    event = "trace"
    reply = Empty

    # The tensor.
    tensor: TensorAddress
    # The user's file that gave it.
    file: str | None
    # The line in that file; null for a tensor that the call starts from.
    line: int | None
    # For a result in the first run: the graph's call.
    call: Place | None
    # For a result in the first run: its op.
    op: int | None
    # The graph returns it.
    output: bool


# The helper that runs a saved launch again, up to one element of one value.


@dataclass
class Way:
    """A way to catch the element: as it is stored to a buffer, or as a tap meets it."""

    # The buffer, as in `Launch.buffers`; null for a tap.
    buffer: Json | None
    # The element's index in each dimension of that buffer; empty for a tap.
    at: list[int]
    # The tap's slot; -1 for a buffer.
    slot: int
    # The element's flat index in the tap's value; -1 for a buffer.
    index: int


@dataclass
class SavedStorage:
    """Where a launch's file has one storage."""

    # Its length.
    bytes: int
    # Its offset in the file; null if nothing had written it before the launch.
    at: int | None


@dataclass
class DeviceOrders:
    """Asks for a Triton kernel to be launched as it is, under cuda-gdb."""

    # The way that `Located` gave.
    way: Way
    # A number to put on the device, by which diverge tests that it can read there.
    pattern: int


@dataclass
class RerunOrders:
    """A saved launch, and the element to find in it."""

    # The bytes of the path of the launch's file, which need not be UTF-8.
    file: list[int]
    # The kernel's source.
    source: str
    # As in `CodeLaunch`.
    argtypes: list[str]
    # As in `CodeLaunch`.
    taps: list[Tap]
    # As in `Code`.
    options: Json
    # As in `Launch`.
    arguments: Json
    # The storages that `arguments` numbers.
    storages: list[SavedStorage]
    # As in `Launch`; empty if the capture has none.
    sizes: list[int]
    # As in `Launch`; null for a C++ kernel.
    triton: Json | None
    # The ways to try, the most telling first.
    ways: list[Way]
    # Null unless the element's block is known already, and is now to be stepped.
    device: DeviceOrders | None


@dataclass
class Rerun:
    """The helper asks what to run."""

    event = "rerun"
    reply = RerunOrders


@dataclass
class Built:
    """The kernel has been built, and the search for the element begins."""

    event = "built"
    reply = Empty


@dataclass
class Never:
    """No way meets the element. diverge ends the helper."""

    event = "never"
    reply = Empty


@dataclass
class Ready:
    """A C++ kernel will stop at the element when it next runs. The reply waits for the debugger."""

    event = "ready"
    reply = Empty

    # The file name of the debug build's library.
    library: str
    # The address of the `struct shim_trap`.
    trap: int
    # The element is caught at its store, and not at a tap.
    watched: bool
    # Its value, for strtod().
    value: str


@dataclass
class Variable:
    """One of a Triton kernel's variables, where it meets the element."""

    # Its name in the source.
    name: str
    # The dtype of `bytes`.
    dtype: str
    # Its value in each lane that meets the element.
    bytes: list[int]


@dataclass
class Located:
    """A probe has found the element in a Triton kernel. diverge ends the helper."""

    event = "located"
    reply = Empty

    # The way that met it.
    way: Way
    # The line of the source that did.
    line: int
    # The block's x, y and z.
    block: list[int]
    # The kernel's name on the device.
    function: str
    # The element's value, for strtod().
    value: str
    # The variables that are in scope there.
    variables: list[Variable]


@dataclass
class DeviceReady:
    """A Triton kernel is about to be launched for `DeviceOrders`."""

    event = "device_ready"
    reply = Empty

    # The file name of its source, as the debugger will give it.
    file: str
    # The address of the pattern on the device.
    pattern: int
    # The address of the element on the device; null if it lies in no buffer.
    element: int | None
    # That element's dtype.
    dtype: str | None


@dataclass
class Finished:
    """The kernel has run to its end. diverge ends the helper."""

    event = "finished"
    reply = Empty


# The helper that finds the line of a crash in a C++ kernel.


@dataclass
class CrashOrders:
    """A kernel, and where in its library the script stopped."""

    # As in `CodeLaunch`.
    library: str | None
    # As in `CodeLaunch`.
    source: str
    # As in `CodeLaunch`.
    argtypes: list[str]
    # As in `Code`.
    options: Json
    # Offsets in the library: of the fault if it is there, then of each call on the stack.
    offsets: list[int]


@dataclass
class Crash:
    """The helper asks what to look up."""

    event = "crash"
    reply = CrashOrders


@dataclass
class CrashLine:
    """Answers `CrashOrders`. The helper then ends."""

    event = "line"
    reply = Empty

    # The line of the kernel's source; null if it was not found.
    line: int | None


# The helper that runs the scripts that `diverge extract` tries, each in a fork.


@dataclass
class InputFile:
    """Where the capture has one of a recipe's storages."""

    # The bytes of the file's path, which need not be UTF-8.
    path: list[int]
    # The offset of the storage's first byte.
    start: int
    # The file's length.
    end: int


@dataclass
class ForkServerOrders:
    """What all the scripts share."""

    # By the recipe's numbers; empty if the inputs were not saved.
    files: list[InputFile]
    # The recipe's object of variables, to be set before PyTorch is imported.
    environment: Json


@dataclass
class ForkServer:
    """The helper asks how to prepare."""

    event = "fork_server"
    reply = ForkServerOrders


@dataclass
class IdleReply:
    """Comes when there is a script to run."""

    # The script's path.
    path: str


@dataclass
class Idle:
    """The helper has prepared, or has run a script."""

    event = "idle"
    reply = IdleReply

    # That script "passed", "failed" its last assertion, or "broke" otherwise. Null at first.
    ending: Literal["passed", "failed", "broke"] | None
    # How it broke.
    why: str | None


def without_none(kind: Any) -> Any:
    """The X of `X | None`."""
    (present,) = (part for part in get_args(kind) if part is not type(None))
    return present


def shape_of(kind: Any) -> Json:
    """A type of this file, in the terms of `schema`."""
    plain = {bool: "flag", int: "integer", float: "number", str: "text", Json: "json"}
    if kind in plain:
        return plain[kind]
    if dataclasses.is_dataclass(kind):
        return {"record": {field.name: shape_of(field.type) for field in dataclasses.fields(kind)}}
    if get_origin(kind) is Literal:
        return {"choice": sorted(get_args(kind))}
    if get_origin(kind) is list:
        return {"list": shape_of(*get_args(kind))}
    return {"nullable": shape_of(without_none(kind))}


def schema() -> dict[str, Json]:
    """The whole exchange as data, by event. A test holds diverge's own tables against it."""
    messages = (kind for kind in globals().values() if isinstance(kind, type))
    return {
        vars(kind)["event"]: {"message": shape_of(kind), "reply": shape_of(vars(kind)["reply"])}
        for kind in messages
        if "event" in vars(kind)
    }
