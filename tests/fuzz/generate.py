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
# These take any dtype.
VIEWS = [
    "{x}.transpose(0, 2).flip(0).transpose(0, 2)",
    "{x}[:, :1].expand_as({x}) + {y}",
    "{x}[..., 1:2] * {y}",
    "{x}.flatten(1).roll(5, 1).view({x}.shape)",
    "{x}.permute(1, 2, 0).reshape({x}.shape)",
    "{x}.contiguous().as_strided({x}.shape, (1, 2, 1)) + {y}",
    "F.pad({x}, (0, 2)).unfold(-1, 3, 1)[..., 2] - {y}",
    "{x}.diagonal(0, 1, 2)[..., :1, None] + {y}",
    "torch.cat({x}.split(4, -1)[::-1], -1)",
    "torch.stack({x}.unbind(0)[::-1])",
    "{x}.repeat(1, 1, 2)[..., 1::2]",
    "{x}.repeat_interleave(2, 1)[:, 1 : {x}.shape[1] + 1]",
    "{x}[..., torch.arange({x}.shape[-1]) * 7 % {x}.shape[-1]]",
    "{x}.slice_scatter({y}[..., 2:9:3], -1, 1, 8, 3)",
    "{x}.select_scatter({y}[:, 0], 1, 2)",
    "{x}.masked_fill({y} > 0, 3)",
]
# Each changes `m`, which is a copy of the latest value, or that value itself.
MUTATIONS = [
    "{m}[..., ::2] = {y}[..., ::2].clone()",
    "{m}[0].add_({m}[1])",
    "{m}[0] = {y}[1].clone(); {m}[1] = 3; {m}[0, 2] = {m}[0, 0] * 2",
    "{m}.mT[:, 1:4].mul_(2)",
    "{m}[:, 1:] = {m}[:, :-1].clone()",
    "{m}.copy_({m}.flip(-1))",
    "{m}.diagonal(0, 1, 2).zero_()",
    "{m}.index_add_(1, torch.tensor([2, 0, 2]), {y}[:, :3].clone())",
    "{m}[:, torch.tensor([2, 0])] = {y}[:, :2].clone()",
    "{m}.masked_fill_({m} > 1, 1)",
    "{m}.narrow(2, 3, 5).clamp_(min=0)",
]
INTEGERS = [
    "{x} + {w}",
    "{x} * {w}",
    "{x} * 37 - {y}",
    "{x} // 3",
    "{x} % 7",
    "{x}.fmod(5)",
    "{x}.div({y} | 1, rounding_mode='trunc')",
    "{x} // ({y} % 5 + 1)",
    "({x} << 2) ^ {y}",
    "({x} >> 1) & {w}",
    "~{x}",
    "{x}.abs()",
    "{x}.sign()",
    "{x}.pow(2)",
    "{x}.clamp(3, 50)",
    "torch.minimum({x}, {y})",
    "{x}.cumsum(-1).to({x}.dtype)",
    "{x} - {x}.amax(1, keepdim=True)",
    "{x}.sort(-1).values",
    "({x} > {y}).to({x}.dtype)",
    "{x} + torch.arange({x}.shape[-1], dtype={x}.dtype)",
    "{x} + {x}.shape[1] % 3",
]
INTEGER_ENDINGS = [
    "{x}.sum(-1)",
    "{x}.amin(1)",
    "({x} > 9).any(0)",
    "{x} / 3",
    "{x}.float().mean(-1)",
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
    also_returns: str = ""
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

    def mutate(self, chance, template):
        """Autograd may need the latest value, and a view may show one element many times."""
        count = len(self.body)
        names = ["a0", *(f"t{n}" for n in range(count))]
        first = f"{names[-1]}.clone()" if count or self.backward else names[-1]
        self.body.append(
            f"t{count} = {first}; {template.format(m=f't{count}', y=chance.choice(names))}"
        )

    def lines(self):
        parameters = ", ".join(f"a{n}" for n in range(self.inputs))
        settings = (self.shape, self.inputs, self.dtype, self.dynamic, self.backward, self.fault)
        return [
            f"def program_{self.seed}({parameters}):",
            *(f"    {statement}" for statement in self.body),
            f"    return t{len(self.body) - 1}{self.also_returns}",
            f"run(program_{self.seed}, {self.seed}, *{settings})",
        ]


def _shape(chance):
    # No width is a multiple of a vector's, so every loop has a tail.
    return chance.randint(2, 5), chance.randint(3, 9), chance.choice([19, 21, 37, 45, 67, 133])


def correct(seed):
    chance = random.Random(seed)
    floats = ["float32"] * 5 + ["float64"] + ["bfloat16", "float16"] * 2
    dtype = chance.choice([*floats, "int64", "int32", "int8", "uint8"])
    backward = dtype in floats and chance.random() < 0.25
    program = Program(seed, _shape(chance), dtype, chance.random() < 0.25, backward)
    own = [WITH_CONSTANT + WITH_INPUT, SMOOTH, ROUGH, ROUGH] if dtype in floats else [INTEGERS] * 3
    for _ in range(chance.randint(2, 6)):
        family = chance.choice([*own, VIEWS, MUTATIONS])
        (program.mutate if family is MUTATIONS else program.add)(chance, chance.choice(family))
    if chance.random() < 0.25:
        program.also_returns = f", t{chance.randrange(len(program.body))}[1:, ::2]"
    endings = ENDINGS + ROUGH_ENDINGS if dtype in floats else INTEGER_ENDINGS
    program.add(chance, chance.choice(endings))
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
