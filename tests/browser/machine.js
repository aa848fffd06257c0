// A daemon, an agent and a browser on the scratch machine that the Rust side has laid out.
// Tool calls are only ever handed to the hook as JSON.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

const { APPROVALD, APPROVALD_HOOK, HOME } = process.env;
assert(APPROVALD && APPROVALD_HOOK, "run these through `cargo test --test e2e inbox`, which makes the scratch HOME");

export const CI = ".github/workflows/ci.yml";
export const PARKS = 'wait = "0s"';
export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
export const DESKTOP = { viewport: { width: 1280, height: 800 } };

/** The limit only keeps a broken test from hanging. */
const PATIENCE = 90_000;

export async function eventually(what, probe) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await sleep(25)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`it never happened that ${what}`);
}

/** The path of the first of these programs that tests/install.d has installed. */
export function installed(...names) {
  const tools = ["caddy/usr/bin", "geckodriver/bin"].map((folder) => fileURLToPath(new URL(`../../target/tools/${folder}`, import.meta.url)));
  const candidates = names.flatMap((name) => [...tools, ...process.env.PATH.split(":")].map((folder) => path.join(folder, name)));
  return candidates.find((file) => fs.existsSync(file)) ?? assert.fail(`${names[0]} is missing; run tests/run`);
}

export async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Machine {
  state = path.join(HOME, ".approvald");
  key = path.join(HOME, ".ssh/approver");
  project = process.cwd();
  children = [];
  cleanups = [];
  complaints = [];
  calls = 0;

  /** `config` is config.toml without `listen`. */
  async start(config = "", browserArguments = []) {
    await this.startDaemon(config);
    this.browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? installed("chromium"),
      args: ["--disable-gpu", "--disable-quic", ...browserArguments],
    });
  }

  async startDaemon(config) {
    fs.mkdirSync(this.state, { mode: 0o700 });
    fs.writeFileSync(path.join(this.state, "config.toml"), `listen = "127.0.0.1:0"\n${config}\n`);
    await this.serve();
    this.run("approver", "add", `${this.key}.pub`);
    this.url = JSON.parse(this.run("status", "--json")).url;
  }

  async serve() {
    this.daemon = this.spawn(APPROVALD, ["serve"]);
    await eventually("the daemon answers", () => this.attempt("status").status === 0);
  }

  /** Runs `meanwhile` with the daemon stopped in its tracks. */
  async paused(meanwhile) {
    this.daemon.kill("SIGSTOP");
    await eventually("the daemon is stopped", () => /\) T /.test(this.read(`/proc/${this.daemon.pid}/stat`)));
    await meanwhile();
    this.daemon.kill("SIGCONT");
  }

  /** Changes the database behind the daemon's back. */
  tamper(sql) {
    const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    execFileSync("python3", ["-c", script, path.join(this.state, "approvald.db"), sql]);
  }

  async stop() {
    await this.browser?.close();
    for (const cleanup of this.cleanups) await cleanup();
    for (const child of this.children) child.kill("SIGKILL");
  }

  spawn(program, args) {
    return this.launch(program, ["--home", this.state, ...args]);
  }

  launch(program, args, options) {
    const child = spawn(program, args, options);
    child.said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (child.said += data));
    child.ended = once(child, "close").then(([code]) => code);
    this.children.push(child);
    return child;
  }

  run(...args) {
    return execFileSync(APPROVALD, ["--home", this.state, ...args], { encoding: "utf8", maxBuffer: Infinity });
  }

  attempt(...args) {
    return spawnSync(APPROVALD, ["--home", this.state, ...args], { encoding: "utf8" });
  }

  /** Answers in the terminal the request whose card holds `text`. */
  answer(verb, text, ...args) {
    const { id } = this.pending().find((request) => JSON.stringify(request).includes(text));
    this.run(verb, id, "--key", this.key, ...args);
  }

  approveFirstHunk(file) {
    const { hunks } = this.pending().find((request) => request.hunks[0]?.path === file);
    this.answer("approve", hunks[0].id, "--hunk", hunks[0].id);
  }

  pending() {
    return JSON.parse(this.run("pending", "--json"));
  }

  /** The log must be sound for someone who trusts nothing but the first approver's key. */
  verify() {
    this.run("log", "verify", "--approver", `${this.key}.pub`);
  }

  read(file) {
    return fs.readFileSync(path.resolve(this.project, file), "utf8");
  }

  write(file, content) {
    fs.writeFileSync(path.resolve(this.project, file), content);
  }

  event(tool_name, tool_input, session_id = "s1") {
    const common = { transcript_path: path.join(HOME, "t.jsonl"), cwd: this.project, permission_mode: "bypassPermissions" };
    return { ...common, session_id, hook_event_name: "PreToolUse", tool_name, tool_input, tool_use_id: `toolu_${this.calls++}` };
  }

  /** Resolves to what the agent hears. */
  async send(event) {
    const hook = this.spawn(APPROVALD_HOOK, []);
    hook.stdin.end(JSON.stringify(event));
    const code = await hook.ended;
    return { decision: code === 2 ? "deny" : (/"permissionDecision":\s*"(\w+)"/.exec(hook.said)?.[1] ?? "pass"), text: hook.said };
  }

  bash(command, description, session) {
    return this.send(this.event("Bash", { command, description }, session));
  }

  writeTool(file, content, session) {
    return this.send(this.event("Write", { file_path: path.resolve(this.project, file), content }, session));
  }

  /** The person types a prompt. */
  async prompt(prompt, session_id) {
    await this.announce({ session_id, cwd: this.project, hook_event_name: "UserPromptSubmit", prompt });
  }

  /** Plays an approved call to its end. */
  async carryOut(event, change) {
    assert.notEqual((await this.send(event)).decision, "deny");
    change();
    await this.announce({ ...event, hook_event_name: "PostToolUse", tool_response: {} });
  }

  /** Puts a routine event to the daemon as the hook does, but waits for the reply however long it takes. */
  async announce(event) {
    const socket = net.connect(path.join(this.state, "approvald.sock"));
    for (const message of [{ event: { host: "claude", need: "moment" } }, event]) {
      const [header, body] = [Buffer.from([0, 0, 0, 1, 0, 0, 0, 0]), Buffer.from(JSON.stringify(message))];
      header.writeUInt32BE(body.length, 4);
      socket.write(Buffer.concat([header, body]));
    }
    assert.match((await buffer(socket)).toString(), /"ruling":"pass"/);
  }

  /** Plays a call that passes and then changes the tree in a way that nothing foretold. */
  async during(command, change) {
    const event = this.event("Bash", { command });
    await this.announce(event);
    change();
    await this.announce({ ...event, hook_event_name: "PostToolUse", tool_response: {} });
  }

  /** A browser profile of its own, with a passkey provider that verifies its user. */
  async device(options = PHONE) {
    const context = await this.browser.newContext(options);
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.complaints.push(error.message));
    page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && this.complaints.push(line.text()));
    page.devtools = await context.newCDPSession(page);
    await page.devtools.send("WebAuthn.enable");
    const provider = { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
    page.authenticator = await page.devtools.send("WebAuthn.addVirtualAuthenticator", { options: provider });
    page.touches = 0;
    page.devtools.on("WebAuthn.credentialAsserted", () => page.touches++);
    return page;
  }

  async invite(...args) {
    const pair = this.spawn(APPROVALD, ["pair", "--key", this.key, ...args]);
    pair.link = await eventually("pair prints a link", () => {
      assert.equal(pair.exitCode, null, pair.said);
      return /https?:\S+#pair=\S+(?=\s)/.exec(pair.said)?.[0];
    });
    return pair;
  }

  /** A device that is paired and shows the live inbox. */
  async paired(options = PHONE, name = "Test phone") {
    const [page, pair] = await Promise.all([this.device(options), this.invite()]);
    await page.goto(pair.link);
    await page.getByLabel("Name in the log").fill(name);
    await press(page, "Create a passkey");
    assert.equal(await pair.ended, 0, pair.said);
    await page.locator(".status.good, .status.warn").waitFor();
    return page;
  }
}

export function press(scope, name) {
  return scope.getByRole("button", { name, exact: true }).click();
}

/** Makes a choice in the open sheet, which closes once the daemon has carried it out. */
export async function choose(page, name) {
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).first().click();
  await sheetCloses(page);
}

export function sheetCloses(page) {
  return page.locator("dialog").waitFor({ state: "detached" });
}

/** Returns a way to wait for a toast, which may have come and gone by the time that a test looks. */
export async function toasts(page) {
  const shown = await page.evaluateHandle(() => {
    const [box, texts] = [document.getElementById("toast"), []];
    new MutationObserver(() => texts.push(box.textContent)).observe(box, { childList: true });
    return texts;
  });
  return (words) => eventually(`a toast says ${words}`, async () => (await shown.jsonValue()).some((text) => text.includes(words)));
}

export function sees(scope, text) {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export function card(page, text) {
  return page.getByRole("article").filter({ hasText: text });
}

/** The rows of the list with this heading. */
export function rows(page, heading) {
  return page.locator(".group", { has: page.getByRole("heading", { name: heading, exact: true }) }).locator(".rows > li");
}

/** Waits until `probe` gives `expected`, and fails with the difference if it never does. */
export async function becomes(probe, expected) {
  await eventually("", async () => isDeepStrictEqual(await probe(), expected)).catch(async () => assert.deepEqual(await probe(), expected));
}

export async function visit(page, tab) {
  const link = page.getByRole("navigation").getByRole("link", { name: tab });
  await link.click();
  await link.and(page.locator("[aria-current]")).waitFor();
}
