"""The debug adapter: with Microsoft's test client, and with bytes that no client should send."""

import json
import random
import re
import subprocess
import sys

import pytest
from harness import PATIENCE_S, TESTS, execute, node_modules

SUITE = TESTS / "dap/adapter.test.js"
NAMES = re.findall(r'^test\("(.*?)"', SUITE.read_text(), re.MULTILINE)
ON_GPU = "a launch on the virtual GPU"


def run_with_the_client(tool, name):
    done = execute(
        ["node", "--test-reporter=tap", f"--test-name-pattern=^{name}$", SUITE],
        NODE_PATH=node_modules(),
        DIVERGE=tool.diverge,
        PYTHON=tool.python,
        BARE_PYTHON=sys.executable,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(rf"^ok \d+ - {name}$", done.stdout, re.MULTILINE)
    assert not re.search(r"^ +ok .* SKIP", done.stdout, re.MULTILINE)


@pytest.mark.parametrize("name", [name for name in NAMES if name != ON_GPU])
def test_with_the_client(any_tool, name):
    run_with_the_client(any_tool, name)


@pytest.mark.slow
def test_on_the_virtual_gpu(cuda_tool):
    run_with_the_client(cuda_tool, ON_GPU)


def framed(body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def request(command, arguments=None, seq=1):
    return framed({"seq": seq, "type": "request", "command": command, "arguments": arguments})


def serve(build, *pieces):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([build / "diverge", "dap"], bufsize=0, **pipes) as adapter:
        for piece in pieces[:-1]:
            adapter.stdin.write(piece)
        output, said = adapter.communicate(pieces[-1], timeout=PATIENCE_S)
    messages = [json.loads(part) for part in re.split(rb"Content-Length: \d+\r\n\r\n", output)[1:]]
    return adapter.returncode, [m for m in messages if m["type"] == "response"], said.decode()


def test_requests_split_anywhere(build):
    stream = request("initialize") + b"X-Other: 1\r\n" + request("threads", seq=2)
    status, responses, _ = serve(build, *(bytes([byte]) for byte in stream))
    assert (status, [(r["request_seq"], r["success"]) for r in responses]) == (
        0,
        [(1, True), (2, True)],
    )


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (framed(b"{"), "not JSON"),
        (framed(b""), "not JSON"),
        (framed(b'{"command": "\xff"}'), "not JSON"),
        (framed(b"[" * 100_000), "not JSON"),
        (framed([1]), "not a request"),
        (request("dance"), "no request 'dance'"),
        (request(7), "no request ''"),
        (request("next"), "nothing is running"),
        (request("variables", {"variablesReference": -(2**63)}), "no such variable"),
        (request("setBreakpoints", {"source": {"path": "a"}, "breakpoints": [3]}), "lacks"),
        (request("setExceptionBreakpoints", {"filters": ["all"]}), "must be a verdict"),
        (request("launch", "script.py"), 'set "program"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_and_the_next_is_served(build, message, complaint):
    status, (refusal, answer), _ = serve(build, message + request("threads"))
    assert (status, refusal["success"], answer["success"]) == (0, False, True)
    assert complaint in refusal["message"]


@pytest.mark.parametrize(
    ("stream", "complaint"),
    [
        (b"Content-Length: 99999999999999999999999\r\n\r\n", "longer than"),
        (framed(b" " * (17 << 20)), "longer than"),
        (b"Content-Length: -1\r\n\r\n", "not a number"),
        (b"GET / HTTP/1.1\r\n\r\n", "no Content-Length"),
        (b"\0" * 10_000, "has no end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stream_that_cannot_be_split_ends_with_a_message(build, stream, complaint):
    status, responses, said = serve(build, stream)
    assert (status, responses) == (2, [])
    assert complaint in said


def test_half_a_request_and_then_the_end(build):
    assert serve(build, request("threads")[:-3]) == (0, [], "")


def test_every_request_gets_one_response_whatever_it_holds(build):
    chance = random.Random(0)
    commands = """configurationDone continue evaluate evaluate evaluate exceptionInfo initialize
        next pause scopes scopes setBreakpoints setExceptionBreakpoints setFunctionBreakpoints
        stackTrace stepIn stepOut threads variables variables variables"""
    fields = "breakpoints count filter filters frameId levels source start startFrame"
    oddities = [
        None,
        -1,
        0,
        1,
        2,
        2**63 - 1,
        -(2**63),
        0.5,
        "",
        "x",
        [],
        [{"line": -1}],
        {"path": "/"},
    ]
    words = ["active", "[", "]", "]", ":", ",", "...", "-1", "9" * 30, "0", ".float64", " "]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([build / "diverge", "dap"], **pipes) as adapter:

        def ask(command, arguments):
            adapter.stdin.write(request(command, arguments))
            adapter.stdin.flush()
            while True:
                length = int(adapter.stdout.readline().split()[1])
                message = json.loads(adapter.stdout.read(length + 2))
                if message["type"] == "response":
                    assert message["command"] == command
                    return message

        served, reference = set(), 0
        for turn in range(5000):
            if turn % 50 == 0:
                capture = {"capture": str(TESTS / "fixtures/format-1"), "stopOnEntry": True}
                assert ask("restart", {"arguments": capture})["success"]
            arguments = {
                field: chance.choice(oddities) for field in chance.sample(fields.split(), 3)
            }
            arguments["expression"] = "active[" + "".join(
                chance.choices(words, k=chance.randrange(6))
            )
            arguments["variablesReference"] = reference - chance.randrange(4)
            response = ask(chance.choice(commands.split()), arguments)
            found = re.findall(r'"variablesReference": (\d+)', json.dumps(response))
            reference = max([reference, *map(int, found)])
            served |= {response["command"]} if response["success"] else set()
        adapter.stdin.close()
    assert adapter.returncode == 0
    assert served >= set(commands.split()) - {"stepIn"}
