// Microsoft's test client, with what the tests do again and again.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

// Only so that a hang fails; nothing here measures speed.
const PATIENCE_MS = 1_200_000;
const TESTS = path.dirname(__dirname);

function lineWith(file, text) {
  const line =
    fs
      .readFileSync(file, "utf8")
      .split("\n")
      .findIndex((l) => l.includes(text)) + 1;
  assert.ok(line, `${file} has no ${text}`);
  return line;
}

async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !condition(); await sleep(50)) {
    assert.ok(Date.now() < deadline);
  }
}

// Every process that descends from the adapter has the folder's name in its environment.
function processesOf(folder) {
  return fs.readdirSync("/proc").filter((pid) => {
    try {
      return (
        /^\d+$/.test(pid) &&
        fs.readFileSync(`/proc/${pid}/environ`, "latin1").includes(`MARK=${folder}\0`)
      );
    } catch {
      return false;
    }
  });
}

class Editor extends DebugClient {
  constructor(folder) {
    super(process.env.DIVERGE, "dap", "diverge", {
      cwd: folder,
      env: { ...process.env, MARK: folder },
    });
    this.folder = folder;
    this.defaultTimeout = PATIENCE_MS;
    this.printed = { stdout: "", console: "", important: "", stderr: "" };
    this.on("output", ({ body }) => (this.printed[body.category] += body.output));
  }

  static async open(test, settings = {}) {
    const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "diverge-dap-")));
    const editor = new Editor(folder);
    await editor.start();
    const adapter = editor._adapterProcess;
    test.after(() => {
      adapter.kill("SIGKILL");
      fs.rmSync(folder, { recursive: true });
    });
    editor.capabilities = (
      await editor.initializeRequest({ adapterID: "diverge", ...settings })
    ).body;
    return editor;
  }

  // Resolves to the next stop, or to the end, after `action`.
  async after(action) {
    let listeners;
    const next = new Promise((resolve) => {
      listeners = {
        stopped: ({ body }) => resolve(body),
        exited: ({ body }) => resolve({ reason: "exited", ...body }),
      };
      Object.entries(listeners).forEach(([event, listener]) => this.once(event, listener));
    });
    try {
      await action();
      const stop = await next;
      if (stop.reason === "exited") return stop;
      const frames = (await this.stackTraceRequest({ threadId: stop.threadId })).body.stackFrames;
      return { ...stop, frames, user: frames.find((frame) => frame.id !== 1) };
    } finally {
      Object.entries(listeners).forEach(([event, listener]) => this.off(event, listener));
    }
  }

  begin(launch) {
    const python = launch.capture ? {} : { python: process.env.PYTHON };
    return Promise.all([
      this.launchRequest({ ...python, ...launch }),
      this.configurationDoneRequest(),
    ]);
  }

  run(launch) {
    return this.after(() => this.begin(launch));
  }

  go(command) {
    return this.after(() => this.send(command, { threadId: 1 }));
  }

  breakAt(file, ...lines) {
    return this.setBreakpointsRequest({
      source: { path: file },
      breakpoints: lines.map((line) => ({ line })),
    });
  }

  async children({ variablesReference }, paging = {}) {
    const { variables } = (await this.variablesRequest({ variablesReference, ...paging })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async scopes(frame) {
    const { scopes } = (await this.scopesRequest({ frameId: frame.id })).body;
    return Object.fromEntries(scopes.map((scope) => [scope.name, scope]));
  }

  async evaluate(expression, context = "repl") {
    return (await this.evaluateRequest({ expression, context })).body;
  }

  async leave() {
    await this.disconnectRequest();
    await until(() => processesOf(this.folder).length === 0);
  }
}

module.exports = { Editor, PATIENCE_MS, TESTS, lineWith, processesOf, until };
