// Registers `diverge dap`, and fills in a launch that has no launch.json.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

// pip puts diverge beside the interpreter, whose environment is not in the editor's PATH.
function findDiverge(python) {
  const setting = vscode.workspace.getConfiguration("diverge").get("path") || "diverge";
  const name = setting.replace(/^~(?=\/)/, os.homedir());
  const beside = python ? [path.dirname(python)] : [];
  const usual = (process.env.PATH ?? "").split(path.delimiter);
  const folders = name.includes("/") ? [""] : [...beside, ...usual];
  const found = folders.map((folder) => path.join(folder, name)).find(isProgram);
  if (!found) {
    throw new Error(`Cannot run ${name}. Install diverge, or set "diverge.path" in the settings.`);
  }
  return found;
}

async function selectedInterpreter(folder) {
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const selected = python?.environments?.getActiveEnvironmentPath(folder?.uri);
  const environment = selected && (await python.environments.resolveEnvironment(selected));
  return environment?.executable?.uri?.fsPath;
}

function launchFor(uri) {
  return { type: "diverge", request: "launch", name: "diverge", program: uri.fsPath };
}

async function resolveDebugConfiguration(folder, given) {
  let launch = given;
  if (!given.request) {
    const document = vscode.window.activeTextEditor?.document;
    if (document?.languageId !== "python" || document.isUntitled) {
      throw new Error("Open the Python script to run, and save it.");
    }
    launch = { ...given, ...launchFor(document.uri) };
  }
  launch.cwd ??= folder?.uri.fsPath ?? (launch.program && "${fileDirname}");
  if (!launch.capture) {
    launch.python ??= await selectedInterpreter(folder).catch(() => undefined);
  }
  return launch;
}

function debugFile(uri = vscode.window.activeTextEditor?.document.uri) {
  return (
    uri && vscode.debug.startDebugging(vscode.workspace.getWorkspaceFolder(uri), launchFor(uri))
  );
}

async function createDebugAdapterDescriptor({ workspaceFolder }) {
  const cwd = workspaceFolder?.uri.fsPath;
  const python = await selectedInterpreter(workspaceFolder).catch(() => undefined);
  return new vscode.DebugAdapterExecutable(findDiverge(python), ["dap"], { cwd });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider("diverge", { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory("diverge", { createDebugAdapterDescriptor }),
    vscode.commands.registerCommand("diverge.debugFile", debugFile),
  );
};
