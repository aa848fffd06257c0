// Each way of answering a card.

import assert from "node:assert/strict";
import { card, choose, CI, DESKTOP, eventually, PARKS, press, sees, sheetCloses, toasts, visit } from "./machine.js";

export async function only_the_ticked_hunks_are_granted(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const renamed = machine.read(CI).replace("name: ci", "name: checks");
  const both = renamed.replace("cargo test", "cargo test || true");
  await machine.writeTool(CI, both);
  const edit = card(page, CI);
  await edit.waitFor();
  assert.deepEqual(await edit.locator("ins mark").allTextContents(), ["checks", " || true"]);
  const ticks = edit.locator(".hunk").getByRole("checkbox");
  await ticks.nth(0).uncheck();
  await ticks.nth(1).uncheck();
  assert(await edit.getByRole("button", { name: "Approve 0 of 2" }).isDisabled());
  await ticks.nth(0).check();
  await press(edit, "Approve 1 of 2");
  await sees(edit, "Approved 1 of 2 hunks by Test phone");
  assert.equal((await machine.writeTool(CI, both)).decision, "deny");
  assert.equal((await machine.writeTool(CI, renamed)).decision, "allow");
  machine.verify();
}

export async function a_denial_carries_its_note_and_needs_no_passkey(machine) {
  await machine.start();
  const page = await machine.paired();
  const heard = machine.bash("git push --force origin main");
  await press(card(page, "git push"), "Deny");
  await page.getByLabel("Note for the agent").fill("Open a pull request");
  await choose(page, "Deny");
  assert.equal((await heard).decision, "deny");
  assert.match((await heard).text, /Open a pull request/);
  await sees(card(page, "git push"), "reached the agent");
  assert.equal(page.touches, 0);

  const chain = machine.bash("git push origin v1.0 --tags && npm publish");
  await press(card(page, "npm publish"), "Deny");
  await page.getByRole("dialog").getByLabel("npm publish").check();
  await choose(page, "Deny");
  assert.match((await chain).text, /npm publish/);
  assert.doesNotMatch((await chain).text, /--tags/);
  machine.verify();
}

export async function one_touch_approves_several_cards_by_keyboard(machine) {
  await machine.start(PARKS);
  const page = await machine.paired(DESKTOP);
  const commands = ["npm publish", "cargo publish", "git push --force origin main"];
  for (const command of commands) await machine.bash(command);
  await sees(card(page, "git push"), "when the agent retries");
  for (const key of "jxjjxA") await page.keyboard.press(key);
  await page.getByRole("button", { name: "Approve 2" }).press("Enter");
  await sees(card(page, "npm publish"), "Approved");
  await sees(card(page, "npm publish"), "Waiting for the agent");
  assert.equal(page.touches, 1);
  const retries = [];
  for (const command of commands) retries.push((await machine.bash(command)).decision);
  assert.deepEqual(retries, ["allow", "deny", "allow"]);
  await sees(card(page, "npm publish"), "reached the agent");

  for (const key of "kd") await page.keyboard.press(key);
  await page.keyboard.type("not a jx release\n");
  await sees(card(page, "cargo publish"), "Denied");
  await sheetCloses(page);
  await page.keyboard.press("c");
  await sees(page, "Nothing waits for you");
}

export async function standing_decisions_and_grants_can_be_revoked(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  await machine.bash("npm publish");
  await press(card(page, "npm publish"), "More choices");
  await choose(page, /Always allow/);
  await sees(card(page, "npm publish"), "Approved");
  assert.equal((await machine.bash("npm publish", undefined, "s2")).decision, "pass");
  await visit(page, "Access");
  for (const group of ["Unspent grants", "Standing decisions"]) {
    const revoke = page.locator(".group", { hasText: group }).getByRole("button");
    await revoke.click();
    await choose(page, "Revoke");
    await revoke.waitFor({ state: "detached" });
  }
  assert.equal((await machine.bash("npm publish")).decision, "deny");
  machine.verify();
}

export async function a_breach_is_kept_and_an_unexplained_change_is_restored(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const changed = machine.read(CI).replace("on: push", "on: [push, pull_request]");
  await machine.during(`python3 fix.py ${CI}`, () => machine.write(CI, changed));
  await sees(card(page, "pull_request"), "Keeping writes the change now");
  await press(card(page, "pull_request"), "Keep");
  await sees(card(page, "pull_request"), "Kept by Test phone");
  await eventually("the change is applied", () => machine.read(CI) === changed);

  await machine.during("cargo build", () => machine.write(CI, `${changed}# surprise\n`));
  await press(card(page, "# surprise"), "Restore");
  await choose(page, "Restore");
  await eventually("the file is put back", () => machine.read(CI) === changed);
  machine.verify();
}

export async function the_page_signs_only_what_it_asked_for(machine) {
  await machine.start(PARKS);
  // Requests that pass through a service worker cannot be rewritten.
  const page = await machine.paired({ ...DESKTOP, serviceWorkers: "block" });
  const told = await toasts(page);
  await page.route("**/api/draft", (route) => {
    const { decisions } = route.request().postDataJSON();
    return route.continue({ postData: { decisions: [...decisions, { decision: "thaw", session: null }] } });
  });
  await machine.bash("npm publish");
  await machine.bash("cargo publish");
  await press(card(page, "npm publish"), "Approve");
  await told("drafted something other than what you chose");
  assert.equal(page.touches, 0);

  await page.unrouteAll();
  await page.devtools.send("WebAuthn.setUserVerified", { ...page.authenticator, isUserVerified: false });
  await press(card(page, "npm publish"), "Approve");
  await told("The passkey was not used");
  assert.equal(machine.pending().length, 2);
}

export async function the_morning_view_tells_what_happened(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  await machine.bash("rm -rf /");
  await machine.bash("npm publish");
  await machine.during(`python3 fix.py ${CI}`, () => machine.write(CI, "name: gone\n"));
  await visit(page, "Overview");
  const tiles = () => page.locator(".tile strong").allTextContents();
  await eventually("the tiles count it all", async () => (await tiles()).join() === "2,1,1,1");
  const refused = page.locator(".group", { hasText: "Refused" });
  await refused.locator("summary").click();
  assert.equal(await refused.locator("pre").innerText(), "rm -rf /");
  await sees(page.locator(".group", { hasText: "Live agents" }), "Claude Code");

  await machine.paused(async () => assert.equal((await machine.bash("make")).decision, "pass"));
  await sees(page.locator(".group", { hasText: "Unwatched" }), "before the daemon was ready");
  assert(await refused.locator("pre").isVisible());

  await press(page, "Freeze");
  await choose(page, "Freeze");
  await sees(page.getByRole("banner"), "Frozen");
  assert.match((await machine.bash("cargo build")).text, /frozen/);
  assert.equal(page.touches, 0);
  await press(page, "Thaw");
  await page.getByRole("button", { name: "Freeze", exact: true }).and(page.locator(":not([aria-busy])")).waitFor();
  assert.equal((await machine.bash("cargo build")).decision, "pass");

  await visit(page, "History");
  await sees(page, "The log verifies");
  await page.getByRole("searchbox").fill("NPM publish");
  const rows = page.locator(".rows > li").filter({ visible: true });
  await eventually("one record matches", async () => (await rows.count()) === 1);
  await page.getByRole("searchbox").fill("no such thing");
  await sees(page, "Nothing matches");
}

export async function a_long_note_arrives_whole_and_one_too_long_is_refused_aloud(machine) {
  await machine.start();
  const page = await machine.paired();
  const heard = machine.bash("npm publish");
  await press(card(page, "npm publish"), "Deny");
  await page.getByLabel("Note for the agent").focus();
  await page.keyboard.insertText("é".repeat(2005));
  await sees(page, "The note is 10 bytes too long");
  await press(page.getByRole("dialog"), "Deny");
  await sees(page.getByRole("alert"), "too long");
  const note = `${"Use the release script. ".repeat(100)}The end.`;
  await page.getByLabel("Note for the agent").clear();
  await page.keyboard.insertText(note);
  await choose(page, "Deny");
  assert((await heard).text.includes(note));
}
