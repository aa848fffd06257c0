// The page shows only what is so, and says when it does not know.

import assert from "node:assert/strict";
import fs from "node:fs";
import { becomes, card, choose, CI, eventually, PARKS, PHONE, press, rows, sees, toasts, visit } from "./machine.js";

/** Requests that pass through a service worker cannot be held or failed. */
const ROUTED = { ...PHONE, serviceWorkers: "block" };

const status = (page) => page.locator(".status").innerText();

function checkpointed(machine) {
  const { records } = JSON.parse(machine.run("status", "--json"));
  return eventually("the checkpoint is at the head", () => machine.read(`${machine.state}/checkpoint`).split("\n")[1] === String(records));
}

export async function a_log_without_its_newest_records_is_unsound(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  await machine.bash("rm -rf /");
  await visit(page, "History");
  await sees(page, "The log verifies");
  await checkpointed(machine);
  machine.tamper("DROP TRIGGER records_never_go; DELETE FROM records WHERE seq = (SELECT max(seq) FROM records)");
  assert.equal(machine.attempt("log", "verify").status, 1);
  await press(page, "Refresh");
  await sees(page, "The log does not verify");
  await becomes(() => status(page), "Log unsound");
  await visit(page, "Inbox");
  await sees(page, "Nothing can be approved");
  assert(!(await page.getByText("Nothing waits for you").isVisible()));
}

export async function an_unreadable_record_stops_grants_and_hides_no_other(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const told = await toasts(page);
  for (const command of ["rm -rf /", "rm -rf ~", "npm publish", "cargo publish"]) await machine.bash(command);
  machine.answer("approve", "cargo publish");
  const first = `(SELECT min(seq) FROM records WHERE record LIKE '%"kind":"judgement"%')`;
  machine.tamper(`DROP TRIGGER records_never_change; UPDATE records SET record = 'torn' WHERE seq = ${first}`);
  await visit(page, "Overview");
  await sees(rows(page, "Records that cannot be read"), /Record \d+ cannot be read/);
  await sees(rows(page, "Refused"), "rm -rf ~");
  await becomes(() => status(page), "Log unsound");
  await visit(page, "History");
  for (const text of ["The log does not verify", "Unreadable", "rm -rf ~", "record 0"]) await sees(page, text);

  assert.equal((await machine.bash("cargo publish")).decision, "deny");
  await visit(page, "Inbox");
  await press(card(page, "npm publish"), "Approve");
  await told("nothing is granted");
  assert.equal((await machine.bash("npm publish")).decision, "deny");
}

export async function a_receipt_that_hangs_holds_up_no_card(machine) {
  await machine.start(PARKS);
  const page = await machine.paired(ROUTED);
  await page.route("**/receipt", () => {});
  await machine.bash("npm publish");
  await card(page, "npm publish").waitFor();
  machine.answer("deny", "npm publish");
  await sees(card(page, "npm publish"), "No longer open");
  await machine.bash("cargo publish");
  await card(page, "cargo publish").waitFor();
  await sees(card(page, "npm publish"), "What became of it is not known");
  await page.unroute("**/receipt");
  await sees(card(page, "npm publish"), "Denied by approver");
}

export async function a_card_that_cannot_be_fetched_is_owned_up_to(machine) {
  await machine.start();
  const page = await machine.paired(ROUTED);
  await page.route("**/api/records/*", (route) => route.abort());
  const heard = machine.bash("npm publish");
  await sees(page, "1 waiting request cannot be shown");
  assert.equal(await status(page), "1 not shown");
  assert(!(await page.getByText("Nothing waits for you").isVisible()));
  await page.unroute("**/api/records/*");
  await press(card(page, "npm publish"), "Approve");
  assert.equal((await heard).decision, "allow");
  await becomes(() => status(page), "Live");
}

export async function a_paused_daemon_is_not_waited_for(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const told = await toasts(page);
  await machine.bash("npm publish");
  await card(page, "npm publish").waitFor();
  await machine.paused(async () => {
    await press(card(page, "npm publish"), "Approve");
    await told("The daemon did not answer in time");
    await page.locator("[aria-busy]").waitFor({ state: "detached" });
    await becomes(() => status(page), "Offline");
    await visit(page, "Access");
    await sees(page, "This page may be out of date");
  });
  await sees(page, "Devices and keys");
  await page.getByText("This page may be out of date").waitFor({ state: "detached" });
  assert.equal(machine.pending().length, 1, "what was given up on is not approved later");
}

export async function a_card_is_opened_again_when_its_answer_cannot_be_written(machine) {
  await machine.start(PARKS);
  const [page, other] = [await machine.paired(), await machine.paired(PHONE, "Tablet")];
  const before = machine.read(CI);
  const changed = before.replace("on: push", "on: [push, pull_request]");
  await machine.during(`python3 fix.py ${CI}`, () => machine.write(CI, changed));
  await card(other, "pull_request").waitFor();
  machine.write(CI, before.replace("on: push", "on: schedule"));
  await press(card(page, "pull_request"), "Keep");
  for (const each of [page, other]) await sees(card(each, "pull_request"), /The last answer was not carried out: .*changed again/);
  assert.match(machine.read(CI), /on: schedule/);

  machine.write(CI, before);
  await press(card(other, "pull_request"), "Keep");
  for (const each of [page, other]) await sees(card(each, "pull_request"), "Kept by Tablet");
  assert.equal(await page.getByText("The last answer was not carried out").filter({ visible: true }).count(), 0);
  assert.equal(machine.read(CI), changed);
  machine.verify();
}

export async function the_overview_counts_what_happened_and_no_more(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  for (const command of ["npm publish", "cargo publish", "git push --force origin main"]) await machine.bash(command);
  machine.answer("approve", "npm publish");
  machine.answer("deny", "cargo publish");
  await press(card(page, "git push"), "Deny");
  await choose(page, "Deny");
  const routine = async (session, count) => {
    for (let call = 0; call < count; call++) await machine.announce(machine.event("Read", { file_path: `${machine.project}/README.md` }, session));
  };
  await routine("ended", 7);
  await machine.announce({ session_id: "ended", cwd: machine.project, hook_event_name: "SessionEnd" });
  await routine("open", 24);
  await machine.during(`python3 fix.py ${CI}`, () => machine.write(CI, "name: gone\n"));
  await press(card(page, "name: gone"), "Leave restored");
  await choose(page, "Leave restored");
  fs.appendFileSync(CI, "# the person's own edit\n");

  await visit(page, "Overview");
  await sees(rows(page, "Edited with no agent at work"), CI);
  await becomes(() => page.locator(".tile, .counts > span").allTextContents(), [
    ...["0waiting", "0refused", "1changed without a grant", "1put back"],
    ...["1 approved", "3 denied", "32 routine calls passed"],
  ]);
  await sees(rows(page, "Approved"), "npm publish");
  await sees(rows(page, "Denied").filter({ hasText: "git push" }), "Denied by Test phone");
}

export async function a_card_says_when_a_rule_for_its_call_waits_to_be_trusted(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  machine.write(".approvald.toml", '[[rules]]\naction = "allow"\ncommand = "npm publish"\n');
  for (const command of ["npm publish", "cargo publish"]) await machine.bash(command);
  await sees(card(page, "npm publish"), "waits for approvald trust");
  await card(page, "cargo publish").waitFor();
  assert.equal(await card(page, "cargo publish").getByText("approvald trust").count(), 0);
}
