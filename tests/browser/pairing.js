// From the link in the terminal to a passkey in the log, and out again.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { card, choose, CI, eventually, press, sees, visit } from "./machine.js";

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

export async function a_revoked_device_is_shut_out_at_once(machine) {
  await machine.start('wait = "0s"');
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
