// tests/test_dap.py runs each of these, with DIVERGE and PYTHON set.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { Editor, TESTS, lineWith, processesOf, until } = require("./editor");

const program = path.join(TESTS, "programs/nested.py");
const at = (text) => lineWith(program, text);
const values = (variables) => Object.values(variables).map((variable) => variable.value);
const textOf = (frame) => fs.readFileSync(frame.source.path, "utf8").split("\n")[frame.line - 1];

test("a launch runs to the finding, and then to the end", async (t) => {
  const editor = await Editor.open(t, { supportsProgressReporting: true });
  const progress = [];
  for (const event of ["progressStart", "progressUpdate", "progressEnd"]) {
    editor.on(event, ({ body }) => progress.push(body.message ?? event));
  }
  const stop = await editor.run({ program, args: ["a b", "ask"], out: "here", seed: 7 });
  assert.equal(stop.reason, "exception");
  assert.match(stop.text, /^miscompile: relu .* gives wrong values/);
  assert.deepEqual(
    stop.frames.slice(1).map((frame) => [frame.name, frame.source.path, frame.line]),
    [
      ["activate: relu", program, at("torch.relu")],
      ["model", program, at("active = ")],
      ["the compiled call", program, at("compile(model)")],
    ],
  );
  assert.match(stop.frames[0].name, /^cpp_fused_.*relu/);
  assert.match(textOf(stop.frames[0]), /auto tmp\d+ = .*\+ /);
  const info = (await editor.exceptionInfoRequest({ threadId: 1 })).body;
  assert.equal(info.exceptionId, "miscompile");
  assert.match(info.description, /Stage: Inductor's code generation/);
  assert.ok(progress.includes("compiling"));
  assert.equal(progress.at(-1), "progressEnd");
  // The script is parked before it has its result.
  assert.equal(editor.printed.stdout, `arguments ['a b', 'ask'] ${"é".repeat(3000)}\n`);
  assert.match((await editor.evaluate("-exec info inferiors")).result, /process \d+/);

  const end = await editor.after(async () => {
    await editor.continueRequest({ threadId: 1 });
    await editor.evaluate("hello");
  });
  assert.deepEqual(end, { reason: "exited", exitCode: 1 });
  assert.match(editor.printed.stdout, /typed hello\n$/);
  assert.match(editor.printed.console, /\n\nmiscompile: relu [^]*\nchecked: 2 graphs[^]*\nnext: /);
  const report = JSON.parse(fs.readFileSync(path.join(editor.folder, "here/report.json")));
  assert.deepEqual([report.complete, report.seed], [true, 7]);
  await editor.leave();
});

test("a launch on the virtual GPU", async (t) => {
  const editor = await Editor.open(t);
  const onDevice = path.join(TESTS, "programs/on_device.py");
  const stop = await editor.run({ program: onDevice, args: ["fused_relu"], virtualGpu: true });
  assert.match(stop.text, /^miscompile: relu/);
  assert.match(stop.frames[0].name, /^triton_per_fused/);
  assert.equal(stop.user.line, lineWith(onDevice, "active = torch.relu"));
  const info = (await editor.exceptionInfoRequest({ threadId: 1 })).body;
  assert.match(info.description, /virtual GPU/);
  const [kernel] = (await editor.go("stepIn")).frames;
  const temporaries = await editor.children((await editor.scopes(kernel)).Temporaries);
  assert.ok(Object.keys(temporaries).some((name) => name.endsWith("(relu)")));
  await editor.leave();
});

test("variables and expressions", async (t) => {
  const editor = await Editor.open(t);
  const stop = await editor.run({ program });
  const scopes = await editor.scopes(stop.user);
  const result = await editor.children(scopes["Result of relu"]);
  // The input there is -2, and the fault adds one to it in place of clamping it.
  assert.deepEqual(
    values(result).slice(0, 4),
    ["0", "-1", "-1", "0"].map((v) => `${v} at [0, 0, 0]`),
  );
  assert.deepEqual(Object.keys(result), [
    "eager",
    "compiled",
    "difference",
    "float64",
    "worst elements",
    "statistics",
  ]);
  const statistics = await editor.children(result.statistics);
  assert.deepEqual(
    [statistics["out of tolerance"].value, statistics.held.value],
    ["2,400", "fused"],
  );
  assert.equal(values(await editor.children(result["worst elements"]))[1], "eager 0, compiled 1");

  const batch = (await editor.children(result.compiled))["[1]"];
  assert.equal(batch.indexedVariables, 300);
  const page = await editor.children(batch, { filter: "indexed", start: 298, count: 100 });
  assert.deepEqual(Object.keys(page), ["[298]", "[299]"]);
  assert.equal(page["[299]"].value, "[3, 5, 7, 9]");
  assert.deepEqual(await editor.children(batch, { filter: "named" }), {});
  assert.deepEqual(Object.keys(await editor.children(scopes.Inputs)), ["shifted"]);

  for (const [expression, expected] of [
    ["doubled", "float32 [2, 300, 4]: max diff 0"],
    ["x[0, 1]", "[4, 5, 6, 0]"],
    ["weight[1:3, ::2]", "[[0, 0], [0, 1]]"],
    ["shifted.eager[0, :2, -1]", "[4, -2]"],
    ["active[..., 3][0][1:3]", "eager [0, 6], compiled [-1, 7]"],
    [" result[1, 299].difference ", "[1, 1, 1, 1]"],
    ["hidden[5:].compiled", "[]"],
  ]) {
    assert.equal((await editor.evaluate(expression, "hover")).result, expected, expression);
  }
  for (const [expression, complaint] of [
    ["nothing", /no tensor 'nothing'/],
    ["x[2]", /out of range/],
    ["x[0, 0, 0, 0]", /too many/],
    ["x[::0]", /step/],
    ["x[0", /bracket/],
    ["x[0] + 1", /can follow/],
    ["-exec kill", /no tensor/],
  ]) {
    await assert.rejects(editor.evaluate(expression, "hover"), complaint);
  }
  await editor.go("next");
  await assert.rejects(editor.children(batch), /no such variable/);
  await editor.leave();
});

test("each kind of breakpoint, and a restart", async (t) => {
  const editor = await Editor.open(t);
  await editor.setExceptionBreakpointsRequest({ filters: ["rounding"] });
  const [fused] = (await editor.breakAt(program, at("shifted = "), at("active = "), 1)).body
    .breakpoints;
  await editor.setFunctionBreakpointsRequest({ breakpoints: [{ name: "mm" }, { name: "sum" }] });

  let stop = await editor.run({ program });
  assert.deepEqual([stop.reason, stop.frames[0].name], ["breakpoint", "mm"]);
  assert.match(textOf(stop.frames[0]), /extern_kernels.mm/);
  stop = await editor.go("continue");
  assert.deepEqual([stop.hitBreakpointIds, stop.user.line], [[fused.id], at("shifted = ")]);
  assert.equal((await editor.evaluate("shifted[0, 0].compiled")).result, "[-2, 0, 2, 4]");
  const generated = stop.frames[0];
  assert.match(textOf(generated), / - /);
  // A line that calls a function stops at that function's last op.
  stop = await editor.go("continue");
  assert.deepEqual([stop.reason, stop.user.name], ["breakpoint", "activate: relu"]);
  assert.equal((await editor.go("continue")).user.name, "model: sum");
  assert.equal((await editor.go("continue")).reason, "exited");
  assert.match(editor.printed.console, /breakpoint on line 1 was not reached/);

  await editor.breakAt(program);
  await editor.breakAt(generated.source.path, generated.line);
  await editor.setFunctionBreakpointsRequest({ breakpoints: [{ name: generated.name }] });
  stop = await editor.after(() => editor.restartRequest({}));
  assert.match(textOf(stop.frames[0]), / kernel\(/);
  const results = await editor.children(
    (await editor.scopes(stop.frames[0]))["Results of this kernel"],
  );
  assert.ok("shifted" in results);
  stop = await editor.go("continue");
  assert.deepEqual([stop.frames[0].line, stop.user.line], [generated.line, at("shifted = ")]);
  assert.equal(stop.frames[0].source.presentationHint, undefined);
  await editor.leave();
});

test("stepping over ops, into a kernel and out", async (t) => {
  const editor = await Editor.open(t);
  let stop = await editor.run({ program, stopOnEntry: true });
  assert.deepEqual([stop.reason, stop.user.name], ["entry", "<lambda>: add"]);
  stop = await editor.go("stepOut");
  assert.deepEqual([stop.reason, stop.user.line], ["step", at("doubled = ")]);
  const inputs = await editor.children((await editor.scopes(stop.user)).Inputs);
  assert.equal(inputs.x.value, "float32 [2, 300, 4]");
  assert.equal((await editor.go("next")).user.name, "model: matmul");
  await editor.go("next");
  assert.equal((await editor.go("next")).reason, "exception");

  stop = await editor.go("stepIn");
  const [kernel] = stop.frames;
  assert.equal(kernel.source.presentationHint, undefined);
  const scopes = await editor.scopes(kernel);
  const [name, last] = Object.entries(await editor.children(scopes.Temporaries)).at(-1);
  assert.match(name, /^tmp\d+ \(relu\)$/);
  assert.match(last.value, /^\[?-1\b/);
  assert.equal((await editor.evaluate("x0", "hover")).result, "0");
  assert.equal((await editor.evaluate("-exec print x0 + 41")).result, "$1 = 41");
  assert.ok((await editor.go("next")).frames[0].line > kernel.line);

  await editor.breakAt(kernel.source.path, kernel.line);
  stop = await editor.go("continue");
  assert.deepEqual([stop.reason, stop.frames[0].line], ["breakpoint", kernel.line]);
  assert.notEqual((await editor.evaluate("x0", "hover")).result, "0");
  stop = await editor.go("stepOut");
  assert.equal(stop.frames[0].source.presentationHint, "deemphasize");
  assert.equal((await editor.go("next")).user.name, "model: sum");
  await editor.leave();
});

test("pause freezes the script, and terminate ends it", async (t) => {
  const editor = await Editor.open(t);
  const ticking = path.join(editor.folder, "ticking.py");
  fs.writeFileSync(ticking, "import time\nwhile True:\n    print('tick')\n    time.sleep(0.01)\n");
  await editor.begin({ program: ticking });
  for (let round = 0; round < 2; round++) {
    const before = editor.printed.stdout.length;
    await until(() => editor.printed.stdout.length > before);
    const stop = await editor.go("pause");
    assert.deepEqual([stop.reason, stop.frames[0].name], ["pause", "running the script"]);
    const states = () =>
      processesOf(editor.folder).map((pid) => fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
    await until(() => states().some((state) => /\) t /.test(state)));
    await sleep(300);
    const frozen = editor.printed.stdout;
    await sleep(300);
    assert.equal(editor.printed.stdout, frozen);
    if (round === 0) await editor.continueRequest({ threadId: 1 });
  }
  assert.deepEqual(await editor.after(() => editor.terminateRequest({})), {
    reason: "exited",
    exitCode: 2,
  });
  assert.match(editor.printed.stdout, /KeyboardInterrupt/);
  await editor.leave();
});

test("disconnecting at any moment leaves no process", async (t) => {
  const moments = {
    "before a launch": async () => {},
    "during the launch": async (editor) => void editor.begin({ program }).catch(() => {}),
    "while compiling": (editor) =>
      new Promise((resolve) => {
        editor.on("progressUpdate", ({ body }) => body.message === "compiling" && resolve());
        editor.begin({
          program,
          env: { TORCHINDUCTOR_CACHE_DIR: path.join(editor.folder, "cold") },
        });
      }),
    "while paused": async (editor) => (await editor.begin({ program }), editor.go("pause")),
    "at a stop": (editor) => editor.run({ program, stopOnEntry: true }),
    "on the way into a kernel": async (editor) => {
      await editor.run({ program, stopOnEntry: true });
      await editor.stepInRequest({ threadId: 1 });
      await sleep(3000);
    },
  };
  for (const [name, reach] of Object.entries(moments)) {
    await t.test(name, async (inner) => {
      const editor = await Editor.open(inner, { supportsProgressReporting: true });
      await reach(editor);
      assert.notDeepEqual(processesOf(editor.folder), []);
      await editor.leave();
    });
  }
  await t.test("without a word", async (inner) => {
    const editor = await Editor.open(inner);
    await editor.run({ program, stopOnEntry: true });
    editor._adapterProcess.stdin.end();
    await until(() => processesOf(editor.folder).length === 0);
    const report = JSON.parse(
      fs.readFileSync(path.join(editor.folder, "nested.diverge/report.json")),
    );
    assert.match(report.trouble, /^interrupted/);
  });
});

test("a saved capture opens without its script", async (t) => {
  const editor = await Editor.open(t, { linesStartAt1: false });
  const capture = path.join(TESTS, "fixtures/format-1");
  const copy = path.join(capture, "sources/0-repro.py");
  await editor.breakAt(copy, lineWith(copy, "softmax") - 1);
  let stop = await editor.run({ capture, allow: ["miscompile"] });
  assert.match(editor.printed.console, /\n\nmiscompile: relu [^]*\nnext: /);
  assert.deepEqual([stop.reason, stop.user.source.path], ["breakpoint", copy]);
  stop = await editor.go("continue");
  assert.deepEqual([stop.reason, stop.user.line], ["exception", lineWith(copy, "torch.relu") - 1]);
  assert.match(
    (await editor.evaluate("active[1, 1]")).result,
    /^eager 0.0872564\d*, compiled 1.087256/,
  );
  await assert.rejects(editor.stepInRequest({ threadId: 1 }), /trustCapture/);
  assert.deepEqual(await editor.go("continue"), { reason: "exited", exitCode: 0 });
  await editor.leave();
});

test("a crash stops at its kernel", async (t) => {
  const editor = await Editor.open(t);
  const program = path.join(TESTS, "programs/crashing.py");
  const stop = await editor.run({ program, args: ["segv", "1"] });
  assert.match(stop.text, /^crash: /);
  assert.match(textOf(stop.frames[0]), /volatile int/);
  assert.deepEqual(await editor.go("continue"), { reason: "exited", exitCode: 1 });
  await editor.leave();
});

test("a fault above the graph stops at its line", async (t) => {
  const editor = await Editor.open(t);
  const stop = await editor.run({ program: path.join(TESTS, "programs/python_late.py") });
  assert.match(stop.text, /^miscompile: .*A guard is missing/);
  assert.match(textOf(stop.frames[0]), /# late/);
  assert.deepEqual(await editor.go("continue"), { reason: "exited", exitCode: 1 });
  await editor.leave();
});

test("what is missing is named, with what to set", async (t) => {
  const editor = await Editor.open(t);
  for (const [launch, complaint] of [
    [{ program, python: "/no/python" }, /interpreter \/no\/python.*set "python" in launch.json/],
    [
      { program, python: process.env.BARE_PYTHON },
      /PyTorch is not installed.*"python" in launch.json/,
    ],
    [{ program, debugger: "/no/gdb" }, /debugger \/no\/gdb.*set "debugger" in launch.json/],
    [{ program: "/no/script.py" }, /cannot read the script/],
    [{ program, maxDump: "lots" }, /"maxDump" in launch.json takes a size/],
    [{ program, args: "one" }, /"args" must be a list/],
    [{ program, cwd: "/no/folder" }, /cannot enter "cwd"/],
    [{ capture: "/no/capture" }, /\/no\/capture/],
    [{}, /set "program"/],
  ]) {
    await assert.rejects(editor.begin(launch), complaint);
  }
  await editor.leave();
});
