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
import { chromium } from "playwright-core";

const { APPROVALD, APPROVALD_HOOK, HOME } = process.env;
assert(APPROVALD && APPROVALD_HOOK, "run these through `cargo test --test e2e inbox`, which makes the scratch HOME");

export const CI = ".github/workflows/ci.yml";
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
    fs.mkdirSync(this.state, { mode: 0o700 });
    fs.writeFileSync(path.join(this.state, "config.toml"), `listen = "127.0.0.1:0"\n${config}\n`);
    this.daemon = this.spawn(APPROVALD, ["serve"]);
    await eventually("the daemon answers", () => spawnSync(APPROVALD, ["--home", this.state, "status"]).status === 0);
    this.run("approver", "add", `${this.key}.pub`);
    this.url = JSON.parse(this.run("status", "--json")).url;
    this.browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--disable-quic", ...browserArguments],
    });
  }

  async stop() {
    await this.browser?.close();
    for (const child of this.children) child.kill("SIGKILL");
    for (const cleanup of this.cleanups) cleanup();
  }

  spawn(program, args) {
    const child = spawn(program, ["--home", this.state, ...args]);
    child.said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (child.said += data));
    child.ended = once(child, "close").then(([code]) => code);
    this.children.push(child);
    return child;
  }

  run(...args) {
    return execFileSync(APPROVALD, ["--home", this.state, ...args], { encoding: "utf8", maxBuffer: Infinity });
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

export async function visit(page, tab) {
  const link = page.getByRole("navigation").getByRole("link", { name: tab });
  await link.click();
  await link.and(page.locator("[aria-current]")).waitFor();
}
