// Presses F5 in real VS Code, and prints what the window then shows as JSON.
//
// Usage: node vscode.js CODE_SERVER VSIX DIVERGE PYTHON SCRIPT FOLDER [SCREENSHOT]
"use strict";

const { execFileSync, spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { chromium } = require("playwright-core");
const { PATIENCE_MS, processesOf, until } = require("./editor");

const PRESS_AGAIN_MS = 30_000;
const MOST_PRESSES = 6;

const [codeServer, vsix, diverge, python, script, folder, screenshot] = process.argv.slice(2);
const project = path.join(folder, "project");
const file = path.join(project, path.basename(script));
const server = [
  path.join(codeServer, "bin/node"),
  [
    path.join(codeServer, "share/code-server/out/node/entry.js"),
    "--config",
    path.join(folder, "config.yaml"),
    "--user-data-dir",
    path.join(folder, "data"),
    "--extensions-dir",
    path.join(folder, "extensions"),
  ],
];
const env = { ...process.env, EXTENSIONS_GALLERY: "{}", MARK: folder };

function write(name, contents) {
  fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
  fs.writeFileSync(
    path.join(folder, name),
    typeof contents === "string" ? contents : JSON.stringify(contents),
  );
}

// The Python extension is not installed. This one answers for it, with the same interface.
function writePythonExtension() {
  write("extensions/python/package.json", {
    name: "python",
    publisher: "ms-python",
    version: "1.0.0",
    engines: { vscode: "^1.85.0" },
    main: "main.js",
    activationEvents: [],
  });
  write(
    "extensions/python/main.js",
    `exports.activate = () => ({ environments: {
    getActiveEnvironmentPath: () => ({ id: "selected" }),
    resolveEnvironment: async () => ({ executable: { uri: { fsPath: ${JSON.stringify(python)} } } }),
  } });`,
  );
}

function prepare() {
  write(path.relative(folder, file), fs.readFileSync(script, "utf8").replaceAll("  # culprit", ""));
  write("config.yaml", "auth: none\n");
  write("data/Machine/settings.json", { "diverge.path": diverge });
  write("data/User/settings.json", {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "debug.internalConsoleOptions": "neverOpen",
    "window.commandCenter": false,
  });
  writePythonExtension();
  execFileSync(server[0], [...server[1], "--install-extension", vsix], {
    env,
    stdio: ["ignore", 2, 2],
  });
}

function listen() {
  const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
  const child = spawn(server[0], [...server[1], "--bind-addr", "127.0.0.1:0", ...quiet], { env });
  return new Promise((resolve, reject) => {
    child.on("exit", reject);
    child.stdout.on("data", (data) => {
      const address = /http:\/\/127\.0\.0\.1:\d+/.exec(data);
      if (address) resolve(address[0]);
    });
  });
}

// F5 is pressed again if no session has begun. While one is starting, it does nothing.
async function start(page) {
  const begun = page.locator(".debug-toolbar:visible, .monaco-dialog-box").first();
  for (let presses = 1; ; presses++) {
    await page.locator(".view-line", { hasText: "import" }).first().click();
    await page.keyboard.press("F5");
    try {
      return await begun.waitFor({ timeout: PRESS_AGAIN_MS });
    } catch (error) {
      if (presses === MOST_PRESSES) throw error;
      await page.keyboard.press("Escape");
    }
  }
}

async function debug(page, address) {
  const texts = async (selector) =>
    (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  await page.goto(`${address}/?folder=${encodeURIComponent(project)}`);
  await page.getByRole("treeitem", { name: path.basename(file) }).dblclick();
  await page.locator(".statusbar-item", { hasText: "Python" }).waitFor();
  // Until the extension is registered, F5 only opens the Run view.
  await page.getByRole("button", { name: "Debug This File with diverge" }).waitFor();
  await start(page);

  await page
    .locator(".exception-widget .description")
    .or(page.locator(".monaco-dialog-box"))
    .waitFor();
  if (await page.locator(".monaco-dialog-box").count())
    throw new Error(await texts(".monaco-dialog-box"));
  await page.locator(".debug-variables .monaco-list-row", { hasText: "compiled" }).waitFor();
  const shown = {
    editor: await texts(".tab.active"),
    position: await texts('[id="status.editor.selection"]'),
    exception: await texts(".exception-widget"),
    variables: await texts(".debug-variables .monaco-list-row"),
    stack: await texts(".debug-call-stack .monaco-list-row"),
  };
  if (screenshot) await page.screenshot({ path: screenshot });
  await page.keyboard.press("Shift+F5");
  await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  if (!(await page.locator(".repl:visible").count())) await page.keyboard.press("Control+Shift+Y");
  await page.locator(".repl .monaco-list-row", { hasText: "--full" }).first().waitFor();
  shown.console = await texts(".repl .monaco-list-row");
  return shown;
}

async function main() {
  prepare();
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], {
    encoding: "utf8",
  }).trim();
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({
    viewport: { width: 1280, height: 720 },
    colorScheme: "dark",
  });
  page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? PATIENCE_MS));
  try {
    const address = await listen();
    await page.route(
      (url) => url.protocol.startsWith("http") && url.origin !== address,
      (route) => route.abort(),
    );
    console.log(JSON.stringify(await debug(page, address)));
  } catch (error) {
    await page.screenshot({ path: path.join(folder, "failure.png") });
    throw error;
  } finally {
    await browser.close();
    // The server's children outlive both it and the browser.
    await until(() => !processesOf(folder).filter(kill).length);
  }
}

function kill(pid) {
  try {
    return process.kill(Number(pid), "SIGKILL");
  } catch {
    return false;
  }
}

main();
