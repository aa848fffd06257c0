// Behind a real proxy, and in the other two browser engines.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import net from "node:net";
import { misfits } from "./layout.js";
import { card, CI, eventually, freePort, installed, PHONE, press, sees } from "./machine.js";
import { Driver } from "./webdriver.js";

const HOST = "box.test";
const CHROMIUM_FINDS_IT = [`--host-resolver-rules=MAP ${HOST} 127.0.0.1`, "--ignore-certificate-errors"];

function listens(port) {
  return new Promise((resolve) => {
    const socket = net.connect(port, "127.0.0.1", () => resolve(socket.destroy())).on("error", () => resolve(false));
  });
}

/** `start` starts the daemon with the settings that it is given. `directives` go into Caddy's reverse_proxy. */
async function behindCaddy(machine, start, directives = "") {
  const port = await freePort();
  await start(`public_url = "https://${HOST}:${port}"`);
  const upstream = new URL((await machine.invite("--local")).link).port;
  execFileSync("openssl", `req -x509 -newkey rsa:2048 -nodes -subj /CN=${HOST} -addext subjectAltName=DNS:${HOST} -keyout ../tls.key -out ../tls.crt`.split(" "), { stdio: "ignore" });
  const site = `https://${HOST}:${port} {\nbind 127.0.0.1\ntls ../tls.crt ../tls.key\nencode gzip\nreverse_proxy 127.0.0.1:${upstream} {\n${directives}\n}\n}`;
  machine.write("../Caddyfile", `{\nadmin off\nauto_https off\n}\n${site}\n`);
  const caddy = machine.launch(installed("caddy"), ["run", "--config", "../Caddyfile", "--adapter", "caddyfile"]);
  await eventually("Caddy listens", () => {
    assert.equal(caddy.exitCode, null, caddy.said);
    return listens(port);
  });
}

/** Pairs, approves a held call, and returns whether the page had to poll. */
async function pairAndApprove(machine) {
  const page = await machine.paired({ ...PHONE, serviceWorkers: "block" });
  assert.equal(new URL(page.url()).hostname, HOST);
  const heard = machine.bash("git push --force origin main");
  await press(card(page, "git push"), "Approve");
  assert.equal((await heard).decision, "allow");
  await sees(card(page, "git push"), "reached the agent");
  assert.equal(await page.locator(".status").innerText(), "Live");
  machine.verify();
  return page.evaluate(() => performance.getEntriesByType("resource").some(({ name }) => name.includes("/api/state?after")));
}

export async function a_phone_pairs_and_approves_behind_caddy(machine) {
  await behindCaddy(machine, (config) => machine.start(config, CHROMIUM_FINDS_IT));
  await pairAndApprove(machine);
}

export async function the_page_polls_behind_a_caddy_that_buffers_events(machine) {
  const version = execFileSync(installed("caddy"), ["version"], { encoding: "utf8" });
  const buffers = /^v?2\.6\.[0-2]/.test(version) ? "buffer_responses" : "response_buffers 10MB";
  await behindCaddy(machine, (config) => machine.start(config, CHROMIUM_FINDS_IT), buffers);
  assert(await pairAndApprove(machine), "the proxy holds the stream back");
}

/** Approves one call by itself and two in a batch, denies another, and opens every page. */
async function useEveryPage(machine, browser) {
  await browser.sees("Nothing waits for you");
  await browser.evaluate(() => {
    window.faults = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(kind, (event) => window.faults.push(`${kind}: ${event.message ?? event.reason}`));
  });
  const edit = machine.writeTool(CI, machine.read(CI).replace("name: ci", "name: checks"));
  await browser.sees("Approving releases the waiting agent");
  assert.deepEqual(await browser.evaluate(misfits), []);
  await browser.press("Approve");
  assert.equal((await edit).decision, "allow");
  await browser.sees("reached the agent");

  const calls = ["npm publish", "git push --force origin main"].map((command) => machine.bash(command, undefined, "s2"));
  for (const text of ["npm publish", "--force"]) await browser.sees(text);
  await browser.press("Select all");
  await browser.press("Review 2 selected");
  await browser.press("Publishes the package to a registry");
  assert.deepEqual(await browser.evaluate(misfits), []);
  await browser.press("Approve 1");
  assert.equal((await calls[0]).decision, "allow");
  await eventually("the sheet closes", () => browser.evaluate(() => !document.querySelector("dialog") && document.querySelectorAll(".settled").length === 2));
  await browser.press("Deny");
  await browser.sees("Deny this request");
  await browser.press("Deny");
  assert.equal((await calls[1]).decision, "deny");
  await eventually("the sheet closes", () => browser.evaluate(() => !document.querySelector("dialog")));

  for (const [tab, text] of Object.entries({ Overview: "2 approved", History: "The log verifies", Saved: "Agent sessions", Access: "This device" })) {
    await browser.press(tab);
    await browser.sees(text);
    assert.deepEqual(await browser.evaluate(misfits), [], tab);
  }
  assert.deepEqual(await browser.evaluate(() => window.faults), []);
  machine.verify();
}

export async function firefox_pairs_and_approves_behind_caddy(machine) {
  await behindCaddy(machine, (config) => machine.startDaemon(config));
  const prefs = {
    "network.dns.localDomains": HOST,
    "security.webauth.webauthn_enable_softtoken": true,
    "security.webauth.webauthn_enable_usbtoken": false,
    "security.webauthn.allow_with_certificate_override": true,
  };
  const options = { binary: installed("firefox", "firefox-esr"), args: ["-headless"], prefs };
  const capabilities = { acceptInsecureCerts: true, "moz:firefoxOptions": options };
  const firefox = await Driver.start(machine, installed("geckodriver"), (port) => ["--port", port, "--websocket-port", "0"], capabilities);
  const provider = { protocol: "ctap2_1", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserConsenting: true, isUserVerified: true };
  await firefox.call("POST", "/webauthn/authenticator", provider);
  const pair = await machine.invite();
  await firefox.goto(pair.link);
  await firefox.press("Create a passkey");
  await useEveryPage(machine, firefox);
  assert.match(pair.said, /Paired Firefox on Linux/);
}

/** WebKitGTK has no passkeys, so this signs in their place with the key that Chromium made. */
async function standInForPasskeys(privateKey, credential) {
  const bytes = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  const digest = async (data) => [...new Uint8Array(await crypto.subtle.digest("SHA-256", data))];
  const key = await crypto.subtle.importKey("pkcs8", bytes(privateKey), { name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]);
  const der = (tag, content) => [tag, content.length, ...content];
  function integer(half) {
    const digits = [...half.slice(half.findIndex(Boolean))];
    return der(2, digits[0] > 127 ? [0, ...digits] : digits);
  }
  async function get({ publicKey }) {
    const challenge = btoa(String.fromCharCode(...new Uint8Array(publicKey.challenge))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    const clientDataJSON = new TextEncoder().encode(JSON.stringify({ type: "webauthn.get", challenge, origin: location.origin }));
    const authenticatorData = new Uint8Array([...(await digest(new TextEncoder().encode(location.hostname))), 5, 0, 0, 0, 0]);
    const signed = new Uint8Array([...authenticatorData, ...(await digest(clientDataJSON))]);
    const raw = new Uint8Array(await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, key, signed));
    const signature = new Uint8Array(der(48, [...integer(raw.slice(0, 32)), ...integer(raw.slice(32))]));
    return { rawId: bytes(credential), response: { authenticatorData, clientDataJSON, signature } };
  }
  Object.defineProperty(navigator, "credentials", { value: { get } });
}

export async function the_pages_work_in_webkit(machine) {
  await machine.start();
  const page = await machine.paired();
  const [{ name, value }] = await page.context().cookies();
  const [{ privateKey, credentialId }] = (await page.devtools.send("WebAuthn.getCredentials", page.authenticator)).credentials;
  await machine.browser.close();

  const screen = machine.launch(installed("Xvfb"), ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]);
  machine.cleanups.push(() => screen.kill("SIGTERM") && screen.ended);
  const display = await eventually("the display is there", () => /^\d+$/m.exec(screen.said)?.[0]);
  const webkit = await Driver.start(machine, installed("WebKitWebDriver"), (port) => [`--port=${port}`], {}, { DISPLAY: `:${display}` });
  await webkit.goto(machine.url);
  await webkit.call("POST", "/cookie", { cookie: { name, value } });
  await webkit.call("POST", "/refresh", {});
  await webkit.evaluate(standInForPasskeys, privateKey, credentialId);
  await useEveryPage(machine, webkit);
}
