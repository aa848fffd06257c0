// What the page shows, and how it holds still.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import axe from "axe-core";
import { misfits } from "./layout.js";
import { card, choose, CI, DESKTOP, eventually, PARKS, PHONE, press, sees, visit } from "./machine.js";

export async function what_an_agent_wrote_stays_text(machine) {
  await machine.start(PARKS);
  const markup = "<img src=x onerror=alert(1)><b>";
  const page = await machine.paired(PHONE, markup);
  await machine.writeTool(`.github/workflows/${markup}.yml`, `</div><script>alert(1)</script>\nsafe\u202e\u001b[2K\n`);
  await machine.bash(`npm publish --tag '${markup}'`, markup, markup);
  await sees(card(page, "npm publish").locator("q"), markup);
  await sees(page.locator(".file-head"), `${markup}.yml`);
  assert.deepEqual(await page.locator("ins").allTextContents(), ["</div><script>alert(1)</script>", String.raw`safe\u{202e}\u{1b}[2K`]);
  await machine.prompt(`${markup} as the task`, markup);
  await card(page, "npm publish").locator(".agent").click();
  await sees(page, `${markup} as the task`);
  for (const tab of ["Overview", "History", "Access"]) {
    await visit(page, tab);
    await sees(page, markup.slice(0, 8));
  }
  assert.equal(await page.locator("main img, main b, main script").count(), 0);
}

export async function secrets_are_masked_until_revealed(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const bodies = [];
  const keep = (request) => request.resourceType() === "fetch" && bodies.push(request.response().then((response) => response.text()));
  page.on("requestfinished", keep);
  await machine.writeTool(".env", "DATABASE_PASSWORD=correct-horse\n");
  await machine.bash("NPM_TOKEN=b7Qx2mK9vLp4Zr8Tn3Wc npm publish");
  await sees(card(page, "npm publish"), "Secret values are masked");
  await sees(card(page, ".env"), "DATABASE_PASSWORD=••••••");
  await visit(page, "History");
  await sees(page, "The log verifies");
  await sees(page, "record 0");
  page.off("requestfinished", keep);
  const received = (await Promise.all(bodies)).join();
  assert.match(received, /DATABASE_PASSWORD/);
  assert.doesNotMatch(received, /correct-horse|b7Qx2mK9/);
  await visit(page, "Inbox");
  await press(card(page, ".env"), "Reveal");
  await sees(page, "DATABASE_PASSWORD=correct-horse");
  await press(card(page, "npm publish"), "Reveal");
  await sees(page, "b7Qx2mK9vLp4Zr8Tn3Wc");
  await press(card(page, ".env"), "Mask");
  await sees(page, "DATABASE_PASSWORD=••••••");
}

export async function nothing_is_signed_unseen(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const lines = Array.from({ length: 2000 }, (_, index) => `step-${index}: ${"long ".repeat(index % 40)}`);
  await machine.writeTool(".github/workflows/big.yml", `${lines.join("\n")}\n`);
  await machine.bash(`npm publish --tag ${"x".repeat(5000)}-end`);
  for (const long of [card(page, "big.yml"), card(page, "npm publish")]) {
    await long.waitFor();
    assert.equal(await long.getByRole("button", { name: "Approve" }).count(), 0);
    assert(await long.getByRole("checkbox").isDisabled());
    await press(long, "Show all first");
  }
  assert.deepEqual(await page.locator("ins").allTextContents(), lines);
  await sees(page, "x-end");
  const clipped = () => [...document.querySelectorAll("html, .card, .command, .file")].filter((box) => box.scrollWidth > box.clientWidth).length;
  assert.equal(await page.evaluate(clipped), 0);
  await press(card(page, "big.yml"), "Approve");
  await sees(card(page, "big.yml"), "Approved");
}

export async function cards_never_shift_under_a_finger(machine) {
  const held = [];
  const model = http.createServer((request, response) => held.push(response));
  await once(model.listen(0, "127.0.0.1"), "listening");
  machine.cleanups.push(() => model.close().closeAllConnections());
  await machine.start(`${PARKS}\n[advice]\napi = "openai"\nmodel = "mock"\nurl = "http://127.0.0.1:${model.address().port}/v1"`);
  const page = await machine.paired();
  await machine.bash("npm publish");
  await machine.writeTool(CI, "name: other\n");
  const [first, second] = [card(page, "npm publish"), card(page, CI)];
  await sees(first, "asking…");
  const target = second.getByRole("button", { name: "Approve" });
  await target.scrollIntoViewIfNeeded();
  const places = async () => [await target.boundingBox(), (await first.boundingBox()).height];
  const before = await places();

  const advice = { summary: "Uploads the package for all to install.", modifies: ["the registry"], risk: "high", recommendation: "deny" };
  const answer = JSON.stringify({ choices: [{ message: { content: JSON.stringify(advice) }, finish_reason: "stop" }] });
  (await eventually("the model is asked", () => held[0])).setHeader("Content-Type", "application/json").end(answer);
  await sees(first, "deny · high risk");
  assert.deepEqual(await places(), before);
  machine.run("approve", machine.pending()[0].id, "--key", machine.key);
  await sees(first, "Approved by approver");
  await machine.bash("cargo publish");
  await card(page, "cargo publish").waitFor();
  machine.run("freeze");
  await sees(page.getByRole("banner"), "Frozen");
  assert.deepEqual(await places(), before);

  const [deny, approve] = [await second.getByRole("button", { name: "Deny" }).boundingBox(), before[0]];
  assert(deny.height >= 44 && approve.height >= 44 && approve.x - (deny.x + deny.width) >= 24);
  await first.getByText("Model's advice").click();
  await sees(first, advice.summary);
}

export async function a_link_leads_to_its_card_even_once_it_is_settled(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  for (let index = 0; index < 6; index++) await machine.bash(`npm publish --tag t${index}`);
  const ids = machine.pending().map(({ id }) => id);
  machine.run("deny", ids[0], "--key", machine.key);
  const focused = () => page.evaluate(() => document.activeElement.dataset.request);
  for (const id of [ids[4], ids[0]]) {
    await page.goto("about:blank");
    await page.goto(`${machine.url}/#${id}`);
    await eventually("the card has the focus", async () => (await focused()) === id);
  }
  await sees(card(page, "--tag t0"), "Denied by approver");
}

export async function everything_fits_a_narrow_screen_and_large_text(machine) {
  await machine.start(PARKS);
  const page = await machine.paired({ ...PHONE, viewport: { width: 320, height: 568 } });
  await machine.prompt("Release the shop and tidy up afterwards", "s1");
  await machine.bash("git push --force origin main && npm publish", "Release it");
  await machine.bash("cargo publish");
  await machine.writeTool(".github/workflows/big.yml", "step: x\n".repeat(100));
  await machine.during(`python3 fix.py ${CI}`, () => machine.write(CI, machine.read(CI).replace("name: ci", "name: x").replace("cargo test", "true")));
  await card(page, "Leave restored").locator(".hunk input").first().uncheck();
  machine.answer("approve", "cargo publish");
  await sees(page, "Approved by");
  const reasons = await card(page, "git push").locator(".fact li").evaluateAll((items) => items.map((item) => getComputedStyle(item).listStyleType));
  assert.deepEqual(reasons, ["disc", "disc"]);

  async function check(what) {
    for (const size of ["100%", "150%", "200%"]) {
      await page.evaluate((size) => (document.documentElement.style.fontSize = size), size);
      assert.deepEqual(await page.evaluate(misfits), [], `${what} at ${size}`);
    }
    await page.evaluate(() => (document.documentElement.style.fontSize = ""));
  }
  await press(page, "Select all");
  await check("Inbox");
  for (const opener of ["Review 3 selected", "Deny"]) {
    await press(page.getByRole("group", { name: "Selected requests" }), opener);
    await check(opener);
    await choose(page, "Cancel");
  }
  await press(page, "Select none");
  await card(page, "git push").locator(".agent").click();
  await sees(page, "waiting requests");
  await check("an agent's page");
  for (const [tab, text] of Object.entries({ Overview: "Unwatched", History: "record 0", Saved: "Agent sessions", Access: "Devices and keys" })) {
    await visit(page, tab);
    await sees(page, text);
    await check(tab);
  }
}

export async function every_page_is_accessible_in_light_and_dark(machine) {
  await machine.start(PARKS);
  const page = await machine.device();
  async function audit(what) {
    await page.evaluate(axe.source);
    for (const [colorScheme, { viewport }] of [["light", PHONE], ["dark", DESKTOP]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      await page.locator("[aria-disabled]").first().waitFor({ state: "detached" });
      const { violations } = await page.evaluate("axe.run({preload: false})");
      const faults = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
      assert.deepEqual(faults, [], `${what}, ${colorScheme}`);
    }
  }
  await page.goto((await machine.invite()).link);
  await sees(page, "Pair this device");
  await audit("pairing");
  await press(page, "Create a passkey");
  await machine.bash("rm -rf /");
  await machine.bash("cargo test && npm publish", "Release it");
  await machine.writeTool(CI, machine.read(CI).replace("name: ci", "name: x").replace("cargo test", "true"));
  await card(page, CI).getByRole("checkbox", { name: "Select" }).check();
  await sees(page, "Review 1 selected");
  await audit("Inbox");
  await press(page, "Select all");
  await press(page, "Review 2 selected");
  await audit("a batch");
  await choose(page, "Cancel");
  await press(page, "Select none");
  await press(card(page, "npm publish"), "Deny");
  await audit("a sheet");
  await choose(page, "Cancel");
  await card(page, "npm publish").locator(".agent").click();
  await sees(page, "waiting request");
  await audit("an agent's page");
  machine.approveFirstHunk(CI);
  const parts = { Saved: ["No agent destroyed"], Overview: ["Live agents", "Unwatched"], History: ["The log verifies", "record 0"], Access: ["Devices and keys", "Off. Turn them on"] };
  for (const [tab, texts] of Object.entries(parts)) {
    await visit(page, tab);
    for (const text of texts) await sees(page, text);
    await audit(tab);
  }
}

export async function the_app_installs_and_its_worker_shows_and_withdraws_pushes(machine) {
  await machine.start(PARKS);
  const page = await machine.paired({ ...PHONE, permissions: ["notifications"] });
  const { installabilityErrors } = await page.devtools.send("Page.getInstallabilityErrors");
  assert.deepEqual(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito"), []);

  let registrationId;
  page.devtools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => (registrationId ??= registrations[0]?.registrationId));
  await page.devtools.send("ServiceWorker.enable");
  await page.evaluate(() => navigator.serviceWorker.ready.then(() => true));
  await eventually("the worker is registered", () => registrationId);
  const shown = () => page.evaluate(async () => (await (await navigator.serviceWorker.ready).getNotifications()).map((it) => `${it.tag}: ${it.title}`).sort());
  const worker = await eventually("the worker runs", () => page.context().serviceWorkers()[0]);
  await worker.evaluate(() => {
    const { waitUntil } = self.ExtendableEvent.prototype;
    self.handled = 0;
    self.PushEvent.prototype.waitUntil = function (work) {
      waitUntil.call(this, work.then(() => self.handled++));
    };
  });
  let delivered = 0;
  async function push(message, expected) {
    // Chromium forgets a notification that is listed before it is on show. The same push again brings it back.
    await eventually(`${expected} are shown`, async () => {
      await page.devtools.send("ServiceWorker.deliverPushMessage", { origin: machine.url, registrationId, data: JSON.stringify(message) });
      delivered++;
      await eventually("the push is handled", async () => (await worker.evaluate(() => self.handled)) === delivered);
      await page.waitForTimeout(100 * delivered);
      return (await shown()).join() === expected;
    });
  }
  await push({ tag: "a", title: "First", body: "", url: "/#a", withdraw: [] }, "a: First");
  await push({ tag: "b", title: "Second", body: "", url: "/#b", withdraw: ["a"] }, "b: Second");

  await machine.bash("npm publish");
  const [{ id }] = machine.pending();
  await card(page, "npm publish").waitFor();
  await push({ tag: id, title: "Asks", body: "", url: `/#${id}`, withdraw: ["b"] }, `${id}: Asks`);
  machine.answer("deny", id);
  await eventually("the open page withdraws it", async () => (await shown()).length === 0);

  // No push service is reachable from a test, so the browser's subscription is stood in for.
  await page.evaluate(async () => {
    const pair = await crypto.subtle.generateKey({ name: "ECDH", namedCurve: "P-256" }, true, ["deriveBits"]);
    const text = (bytes) => new Uint8Array(bytes).toBase64({ alphabet: "base64url", omitPadding: true });
    const keys = { p256dh: text(await crypto.subtle.exportKey("raw", pair.publicKey)), auth: text(new ArrayBuffer(16)) };
    let subscription = null;
    PushManager.prototype.getSubscription = async () => subscription;
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
      await crypto.subtle.importKey("raw", applicationServerKey, { name: "ECDSA", namedCurve: "P-256" }, false, ["verify"]);
      return (subscription = { endpoint: "https://push.invalid/1", expirationTime: null, keys, unsubscribe: async () => (subscription = null) });
    };
  });
  await visit(page, "Access");
  await press(page, "Turn on");
  await press(page, "Turn off");
  await sees(page, "Off. Turn them on");
  assert.equal(await page.evaluate(async () => (await (await fetch("/api/push")).json()).subscribed), false);
}
