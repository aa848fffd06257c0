// From the link in the terminal to a passkey in the log, and out again.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { card, choose, CI, eventually, PARKS, press, sees, visit } from "./machine.js";

export async function a_paired_passkey_releases_the_waiting_hook(machine) {
  await machine.start();
  const [page, pair] = [await machine.device(), await machine.invite()];
  assert.match(pair.link, /^http:\/\/localhost:/);
  const sent = [];
  page.on("request", (request) => sent.push(request.url().split("#")[0], request.postData()));
  await page.goto(pair.link.replace("localhost", "127.0.0.1"));
  await page.getByLabel("Name in the log").clear();
  await page.keyboard.type("Kitchen tablet\n");
  await sees(page, "Nothing waits for you");
  assert.equal(await pair.ended, 0);
  assert.match(pair.said, /Paired Kitchen tablet/);
  const secret = pair.link.split("=")[1];
  assert(!(sent.join() + page.url() + machine.run("log", "export")).includes(secret));

  const heard = machine.bash("cargo test && git push --force origin main", "Ship the fix");
  const push = card(page, "git push");
  await sees(push, "Approving releases the waiting agent");
  assert.equal(await push.locator(".part.risky code").innerText(), "git push --force origin main");
  assert.equal(await push.locator(".fact", { hasText: "Agent says" }).locator("q").innerText(), "Ship the fix");
  assert.match(await push.locator(".targets").innerText(), /^pushes [0-9a-f]{12} to .*main of /);
  assert.equal(await page.title(), "(1) approvald");
  await press(push, "Approve");
  assert.equal((await heard).decision, "allow");
  await sees(push, "Approved by Kitchen tablet");
  await sees(push, "reached the agent");
  machine.verify();

  const late = await machine.device();
  await late.goto(pair.link);
  await sees(late, "This link has been used or has expired");

  await visit(page, "Access");
  await press(page, "Sign out");
  await sees(page, "This device is not paired");
  await press(page, "Sign in with a passkey");
  await sees(page, "Kitchen tablet");
}

export async function a_link_outlasts_a_reload_and_is_harmless_once_used(machine) {
  await machine.start();
  const [page, pair] = [await machine.device(), await machine.invite()];
  await page.goto(pair.link);
  await sees(page, "Pair this device");
  await page.reload();
  await page.getByLabel("Name in the log").fill("x".repeat(61));
  await press(page, "Create a passkey");
  await sees(page, "A name can have 60 characters, and this one has 61");
  await page.getByLabel("Name in the log").fill("Phone");
  await press(page, "Create a passkey");
  await sees(page, "Nothing waits for you");

  await page.goto("about:blank");
  await page.goto(pair.link);
  await sees(page, "This device is already paired, as Phone");
  await sees(page, "Nothing waits for you");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
}

export async function the_page_says_when_pair_has_been_interrupted(machine) {
  await machine.start();
  const [page, early] = [await machine.device({ serviceWorkers: "block" }), await machine.invite()];
  await page.goto(early.link);
  await sees(page, "Pair this device");
  early.kill("SIGINT");
  await sees(page, "This link has been used or has expired");

  const late = await machine.invite();
  await page.goto("about:blank");
  await page.goto(late.link);
  await sees(page, "Pair this device");
  await page.route("**/api/pair", (route) => route.continue(void late.kill("SIGSTOP")));
  const sent = page.waitForRequest("**/api/pair");
  await press(page, "Create a passkey");
  await sent;
  await sees(page, "Waiting for the terminal");
  late.kill("SIGKILL");
  await sees(page, /The terminal did not enrol this device|This link has been used/);
  await sees(page, "approvald pair");
}

/** Notes, for each passkey prompt, whether it was started while its tap was still being handled. */
function watchGestures() {
  window.gestures = [];
  for (const name of ["create", "get"]) {
    const real = navigator.credentials[name].bind(navigator.credentials);
    navigator.credentials[name] = (options) => {
      window.gestures.push(window.event?.type === "click");
      return real(options);
    };
  }
}

export async function every_passkey_prompt_starts_within_its_tap(machine) {
  await machine.start(PARKS);
  const [page, pair] = [await machine.device(), await machine.invite()];
  await page.addInitScript(watchGestures);
  // A person takes longer to read and aim than the page does to prepare.
  await page.addInitScript(() => {
    const digest = crypto.subtle.digest.bind(crypto.subtle);
    window.hashed = [];
    crypto.subtle.digest = (kind, bytes) => digest(kind, bytes).finally(() => window.hashed.push(new TextDecoder().decode(bytes)));
  });
  const prepared = (...words) => eventually(`${words} is prepared`, () => page.evaluate((words) => window.hashed.some((text) => words.every((word) => text.includes(word))), words));
  await page.goto(pair.link);
  await press(page, "Create a passkey");
  await sees(page, "Nothing waits for you");

  await machine.bash("npm publish");
  await prepared(machine.pending()[0].id);
  await press(card(page, "npm publish"), "Approve");
  await sees(card(page, "npm publish"), "Approved by");
  await press(page, "Clear settled");
  for (const tag of ["a", "b"]) await machine.bash(`cargo publish -p ${tag}`);
  for (const tag of ["a", "b"]) await card(page, `-p ${tag}`).getByRole("checkbox").check();
  await press(page, "Review 2 selected");
  await prepared(...machine.pending().map(({ id }) => id));
  await choose(page, "Approve 2");
  await visit(page, "Access");
  await press(page, "Revoke npm publish");
  await prepared('"revoke"');
  await choose(page, "Revoke");
  assert.deepEqual(await page.evaluate(() => window.gestures), [true, true, true, true]);

  await press(page, "Sign out");
  await sees(page, "This device is not paired");
  await prepared("sign-in");
  await press(page, "Sign in with a passkey");
  await sees(page, "Devices and keys");
  assert.deepEqual(await page.evaluate(() => window.gestures), [true]);
}

export async function a_revoked_device_is_shut_out_at_once(machine) {
  await machine.start(PARKS);
  const [lost, kept] = [await machine.paired(undefined, "Lost phone"), await machine.paired(undefined, "Laptop")];
  await machine.bash("git push --force origin main");
  await card(lost, "git push").waitFor();
  await visit(kept, "Access");
  await press(kept, "Revoke Lost phone");
  await choose(kept, "Revoke");
  await sees(lost, "This device is not paired");
  assert.equal(await lost.getByRole("article").count(), 0);
  await press(lost, "Sign in with a passkey");
  await sees(lost, "That passkey is not enrolled");
  machine.verify();
}

export async function the_inbox_works_behind_an_https_proxy_and_reconnects(machine) {
  const selfSigned = "req -x509 -newkey rsa:2048 -nodes -subj /CN=box.test -keyout ../tls.key -out ../tls.crt";
  execFileSync("openssl", selfSigned.split(" "), { stdio: "ignore" });
  let port;
  const proxy = https.createServer({ key: machine.read("../tls.key"), cert: machine.read("../tls.crt") }, (request, response) => {
    const { url: path, method, headers } = request;
    if (!port) return response.writeHead(502).end();
    const upstream = http.request({ host: "127.0.0.1", port, path, method, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    request.pipe(upstream.on("error", () => response.destroy()));
    response.on("close", () => upstream.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  machine.cleanups.push(() => proxy.close().closeAllConnections());
  const origin = `https://box.test:${proxy.address().port}`;
  await machine.start(`public_url = "${origin}"`, ["--host-resolver-rules=MAP box.test 127.0.0.1", "--ignore-certificate-errors"]);
  assert.equal(machine.url, origin);
  const direct = (port = new URL((await machine.invite("--local")).link).port);

  const page = await machine.paired();
  const [cookie] = await page.context().cookies();
  assert(cookie.name.startsWith("__Host-") && cookie.secure && cookie.httpOnly && cookie.sameSite === "Strict");

  port = undefined;
  proxy.closeAllConnections();
  await sees(page, "Offline");
  await sees(page, "Requests may be waiting");
  const heard = machine.writeTool(CI, "name: other\n");
  await eventually("the request is open", () => machine.pending().length);
  port = direct;
  await press(card(page, CI), "Approve");
  assert.equal((await heard).decision, "allow");
  machine.verify();
}
