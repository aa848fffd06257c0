// Nothing is approved that was not seen.

import assert from "node:assert/strict";
import { becomes, card, choose, CI, DESKTOP, eventually, PARKS, PHONE, press, sees, sheetCloses } from "./machine.js";

const item = (page, text) => page.getByRole("dialog").locator(".consequences > li", { hasText: text });
const tick = (scope) => scope.getByRole("checkbox").first();
const commands = (machine) => machine.pending().map(({ command }) => command);

export async function selecting_all_approves_only_what_is_then_ticked(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const all = Array.from({ length: 8 }, (_, index) => `npm publish --tag t${index + 1}`);
  for (const command of all) await machine.bash(command);
  await page.goto(`${machine.url}/#${machine.pending()[4].id}`);
  await tick(card(page, "--tag t5")).check();
  for (const each of await page.getByRole("article").all()) await each.scrollIntoViewIfNeeded();
  await press(page, "Select all");
  await press(page, "Review 8 selected");
  assert.deepEqual(await page.getByRole("dialog").locator(".command").allTextContents(), all);
  await sees(item(page, "--tag t4"), "Approving lets it run when the agent retries");
  await sees(page, "7 requests not ticked will stay open");
  assert.equal(page.touches, 0);
  await tick(item(page, "--tag t1")).check();
  await choose(page, "Approve 2");
  assert.deepEqual(commands(machine), all.filter((command) => !/t[15]/.test(command)));
  assert.equal(page.touches, 1);
  machine.verify();
}

export async function what_is_folded_or_masked_is_opened_before_it_joins_a_batch(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const untracked = Array.from({ length: 9 }, (_, index) => `.github/workflows/old-${index}.yml`);
  await machine.writeTool(".env", "DATABASE_PASSWORD=correct-horse\n");
  await machine.writeTool(".github/workflows/big.yml", `${"step: x\n".repeat(100)}the: end\n`);
  await machine.bash(`touch ${untracked.join(" ")}`);
  await card(page, "touch").waitFor();
  await tick(card(page, ".env")).check();
  await press(page, "Select all");
  await press(page, "Review 3 selected");
  assert(await page.getByRole("button", { name: "Approve 0" }).isDisabled());
  const openers = {
    ".env": (scope) => press(scope, "Reveal"),
    "big.yml": (scope) => press(scope, "Show all 101 lines"),
    touch: (scope) => scope.getByText("and 5 more").click(),
  };
  for (const [text, open] of Object.entries(openers)) {
    await sees(item(page, text), "To tick it, first");
    assert(await tick(item(page, text)).isDisabled(), text);
    await open(item(page, text));
    await tick(item(page, text)).check();
  }
  for (const text of ["correct-horse", "the: end", `writes ${untracked[8]}`]) await sees(page.getByRole("dialog"), text);
  await choose(page, "Approve 3");
  assert.deepEqual(machine.pending(), []);
}

/** Whether the thing at this point of the screen would approve. */
function approvesAt(page, { x, y }) {
  return page.evaluate(([x, y]) => Boolean(document.elementFromPoint(x, y).closest(".approves")), [x, y]);
}

async function centre(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

export async function a_double_tap_on_show_all_opens_the_diff_and_approves_nothing(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  await machine.writeTool(".github/workflows/big.yml", Array.from({ length: 600 }, (_, index) => `step-${index}: x\n`).join(""));
  for (const tag of ["a", "b", "c"]) await machine.bash(`npm publish --tag ${tag}`);
  await card(page, "--tag c").waitFor();
  const opener = page.getByRole("button", { name: "Show all first" });
  await opener.evaluate((button) => scrollBy(0, button.getBoundingClientRect().top - 100));
  const finger = await centre(opener);
  await page.touchscreen.tap(finger.x, finger.y);
  await page.touchscreen.tap(finger.x, finger.y);
  assert.equal(await page.locator("ins").count(), 600);
  const first = await page.locator("ins").first().boundingBox();
  assert(first.y > 0 && first.y < PHONE.viewport.height, "the diff is shown from its start");
  assert((await card(page, "big.yml").getByRole("button", { name: "Approve" }).boundingBox()).y > PHONE.viewport.height);
  assert.deepEqual([page.touches, machine.pending().length], [0, 4]);
}

/** Stops the page's clocks, so that "just tapped" does not depend on how busy this machine is. */
async function stopTime(page) {
  await page.evaluate(() => {
    const stopped = performance.now();
    performance.now = () => stopped;
  });
  return () => page.evaluate(() => delete performance.now);
}

export async function no_approving_control_takes_a_tap_where_another_thing_just_was(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  for (const tag of ["a", "b"]) await machine.bash(`npm publish --tag ${tag}`);
  for (const tag of ["a", "b"]) await tick(card(page, `--tag ${tag}`)).check();
  const resume = await stopTime(page);
  const finger = await centre(page.getByRole("button", { name: "Review 2 selected" }));
  await page.touchscreen.tap(finger.x, finger.y);
  const confirm = page.getByRole("button", { name: "Approve 2" });
  const box = await confirm.boundingBox();
  assert(finger.x > box.x && finger.y > box.y && finger.y < box.y + box.height, "the sheet's button comes up under the finger");
  assert.equal(await approvesAt(page, finger), false);
  await page.touchscreen.tap(finger.x, finger.y);
  await resume();
  await eventually("it takes a tap after a pause", () => approvesAt(page, finger));
  assert.deepEqual([page.touches, machine.pending().length], [0, 2]);
  await choose(page, "Approve 2");
  assert.deepEqual(machine.pending(), []);
}

export async function a_key_pressed_twice_does_not_approve_what_it_opened(machine) {
  await machine.start(PARKS);
  const page = await machine.paired(DESKTOP);
  await machine.writeTool(".github/workflows/big.yml", "step: x\n".repeat(100));
  await card(page, "big.yml").waitFor();
  const resume = await stopTime(page);
  for (const key of "jaa") await page.keyboard.press(key);
  assert.equal(await page.locator("ins").count(), 100);
  assert.equal(await page.locator("[aria-busy]").count(), 0);
  await resume();
  await page.locator("[aria-disabled]").waitFor({ state: "detached" });
  assert.equal(page.touches, 0);
  await page.keyboard.press("a");
  await sees(card(page, "big.yml"), "Approved by");
}

export async function a_batch_denial_says_which_files_it_reverts(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const before = machine.read(CI);
  await machine.bash("npm publish");
  await machine.during("cargo build", () => machine.write(CI, `${before}# surprise\n`));
  await card(page, "# surprise").waitFor();
  await press(page, "Select all");
  await press(page.getByRole("group", { name: "Selected requests" }), "Deny");
  const effects = await page.getByRole("dialog").locator(".effect").allTextContents();
  assert.deepEqual(effects, ["Nothing runs, and the agent is told.", `Reverts ${CI} to what it was. What is there now is saved first.`]);
  await choose(page, "Deny 1, revert 1");
  assert.deepEqual([machine.read(CI), machine.pending()], [before, []]);
}

async function batchWithAnEdit(machine) {
  await machine.start(PARKS);
  const page = await machine.paired({ ...PHONE, serviceWorkers: "block" });
  await machine.bash("npm publish");
  await machine.writeTool("../.bashrc", "alias ll='ls -l'\n");
  for (const text of ["npm publish", ".bashrc"]) await tick(card(page, text)).check();
  return [page, () => machine.write("../.bashrc", "# the person's own\n")];
}

export async function a_stale_card_leaves_a_batch_before_the_touch(machine) {
  const [page, goStale] = await batchWithAnEdit(machine);
  goStale();
  await press(page, "Review 2 selected");
  await sees(item(page, ".bashrc"), "Left out: out of date");
  assert.equal(page.touches, 0);
  await choose(page, "Approve 1");
  assert.equal((await machine.bash("npm publish")).decision, "allow");
}

export async function a_card_that_goes_stale_during_the_touch_is_named_and_spares_the_rest(machine) {
  const [page, goStale] = await batchWithAnEdit(machine);
  await page.route("**/api/decide", (route) => route.continue(goStale()), { times: 1 });
  await press(page, "Review 2 selected");
  await press(page, "Approve 2");
  await sees(page.getByRole("alert"), /Nothing was recorded, because “.*\.bashrc” is no longer open/);
  await press(page, "Approve 1");
  await sheetCloses(page);
  await becomes(() => commands(machine), []);
  assert.equal((await machine.bash("npm publish")).decision, "allow");
}
