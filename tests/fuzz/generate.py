"""Writes small seeded programs, one op to a line, and says where a fault is to go in each."""

import random
from dataclasses import dataclass, field

# Each has a constant `c` that no other op of its program has, and at most one new input `w`.
WITH_CONSTANT = ["{x} * {c}", "{x} + {c}", "{c} - {x}", "F.leaky_relu({x}, {c})"]
WITH_INPUT = ["{x} + {w}", "{x} * {w}", "{x} - {w}", "torch.maximum({x}, {w})"]
SMOOTH = [
    "{x}.sin()",
    "{x}.cos()",
    "{x}.tanh()",
    "{x}.erf()",
    "{x}.abs()",
    "{x}.atan()",
    "F.gelu({x})",
    "F.silu({x})",
    "F.softplus({x})",
    "F.elu({x})",
    "{x} + {y}",
    "{x}.flip(-1)",
    "{x}.roll(2, -1)",
    "F.layer_norm({x}, {x}.shape[-1:])",
]
# Poles, steps, ties and cancellation: right, but far from eager.
ROUGH = [
    "{x}.reciprocal()",
    "{x} / {y}",
    "{x} * {y}",
    "({x} * 8).floor()",
    "({x} * 4).round()",
    "{x}.exp()",
    "{x}.expm1()",
    "{x}.abs().log()",
    "{x}.abs().log1p()",
    "{x}.abs().rsqrt()",
    "{x}.abs().pow(1.5)",
    "{x}.tan()",
    "{x}.sigmoid()",
    "{x}.relu()",
    "{x}.clamp(-0.5, 0.5)",
    "{x}.remainder(0.75)",
    "torch.atan2({x}, {y})",
    "torch.lerp({x}, {y}, 0.3)",
    "F.mish({x})",
    "F.hardswish({x})",
    "F.logsigmoid({x})",
    "torch.where({x} > {y}, {x}, -{y})",
    "{x} + 1000 - 1000",
    "{x} - {x}.mean(-1, keepdim=True)",
    "{x} / {x}.std(-1, keepdim=True)",
    "{x} - {x}.amax(0, keepdim=True)",
    "{x} - {x}.logsumexp(-1, keepdim=True)",
    "{x}.softmax(-1)",
    "{x}.log_softmax(0)",
    "{x}.cumsum(-1)",
    "{x}.sort(-1).values",
    "{x}.tril()",
    "F.normalize({x}, dim=-1)",
    "F.rms_norm({x}, {x}.shape[-1:])",
    "F.group_norm({x}, 1)",
    "F.batch_norm({x}, None, None, training=True)",
    "{x}.gather(-1, {y}.argmax(-1, keepdim=True)) + {x}",
    "{x} @ ({y}.mT @ {y})",
    "F.scaled_dot_product_attention({x}, {y}, {y})",
    "F.pad({x}, (1, 2))[..., 2:-1]",
    "torch.cat([{x}[..., 3:], {y}[..., :3]], -1)",
    "{x}.mT.contiguous().mT",
    "F.avg_pool1d({x}, 3, 1, 1)",
    "F.max_pool1d({x}, 3, 1, 1)",
    "F.interpolate({x}[..., ::2], {x}.shape[-1], mode='linear')",
    "F.conv1d({x}, {y}.new_ones({x}.shape[1], {x}.shape[1], 3), padding=1)",
    "{x}.clone().mul_({y}).add_(1)",
    "{x}.half().to({x}.dtype)",
]
ENDINGS = ["{x}.sum(-1)", "{x}.mean(-1)", "{x}.logsumexp(-1)", "{x}.norm(dim=-1)", "{x}.neg()"]
ROUGH_ENDINGS = ["{x}.var(-1)", "{x}.amin(1)", "{x}.argmax(-1)", "{x}.sum()", "{x}.prod(0)"]
FAULTS = ["constant", "index", "tail"]


@dataclass
class Program:
    seed: int
    shape: tuple
    dtype: str = "float32"
    dynamic: bool = False
    backward: bool = False
    inputs: int = 1
    body: list = field(default_factory=list)
    # (kind, the constant or the input's number), and the op that it damages.
    fault: tuple | None = None
    faulty_op: int | None = None

    def add(self, chance, template):
        count = len(self.body)
        names = ["a0", *(f"t{n}" for n in range(count))]
        constant = 0.25 + (2 * count + 1) / 64
        text = template.format(x=names[-1], y=chance.choice(names), c=constant, w=f"a{self.inputs}")
        self.inputs += "{w}" in template
        self.body.append(f"t{count} = {text}")
        return constant

    def lines(self):
        parameters = ", ".join(f"a{n}" for n in range(self.inputs))
        settings = (self.shape, self.inputs, self.dtype, self.dynamic, self.backward, self.fault)
        return [
            f"def program_{self.seed}({parameters}):",
            *(f"    {statement}" for statement in self.body),
            f"    return t{len(self.body) - 1}",
            f"run(program_{self.seed}, {self.seed}, *{settings})",
        ]


def _shape(chance):
    # No width is a multiple of a vector's, so every loop has a tail.
    return chance.randint(2, 5), chance.randint(3, 9), chance.choice([19, 21, 37, 45, 67, 133])


def correct(seed):
    chance = random.Random(seed)
    dtype = chance.choice(["float32"] * 5 + ["float64", "bfloat16", "float16"])
    program = Program(seed, _shape(chance), dtype, chance.random() < 0.15, chance.random() < 0.25)
    for _ in range(chance.randint(2, 6)):
        family = chance.choice([WITH_CONSTANT + WITH_INPUT, SMOOTH, ROUGH, ROUGH])
        program.add(chance, chance.choice(family))
    program.add(chance, chance.choice(ENDINGS + ROUGH_ENDINGS))
    return program


def faulty(seed):
    chance = random.Random(seed)
    program = Program(seed, _shape(chance))
    kind = FAULTS[seed % len(FAULTS)]
    for _ in range(chance.randint(1, 3)):
        program.add(chance, chance.choice(WITH_CONSTANT + WITH_INPUT + SMOOTH))
    program.faulty_op = len(program.body)
    if kind == "constant":
        program.fault = kind, program.add(chance, chance.choice(WITH_CONSTANT))
    elif kind == "index":
        program.fault = kind, program.inputs
        program.add(chance, chance.choice(WITH_INPUT))
    for _ in range(chance.randint(1, 3)):
        program.add(chance, chance.choice(WITH_CONSTANT + WITH_INPUT + SMOOTH))
    program.add(chance, chance.choice(ENDINGS))
    if kind == "tail":
        program.fault, program.faulty_op = (kind, None), len(program.body) - 1
    return program


def script(programs):
    """The text of a script that runs them all, and the range of each one's ops' lines."""
    lines = ["import torch", "import torch.nn.functional as F", "from inject import run"]
    places = []
    for program in programs:
        places.append(range(len(lines) + 2, len(lines) + 2 + len(program.body)))
        lines += program.lines()
    return "\n".join([*lines, ""]), places
