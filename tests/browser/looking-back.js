// From a file to its approver, and from a grant or a device to what it means.

import assert from "node:assert/strict";
import { becomes, card, choose, CI, DESKTOP, eventually, PARKS, press, rows, sees, visit } from "./machine.js";

const SECOND = ".github/workflows/release.yml";

async function found(page, words) {
  const answered = page.waitForResponse((response) => new URL(response.url()).searchParams.get("search") === words);
  await page.getByRole("searchbox").fill(words);
  const { entries } = await (await answered).json();
  const shown = page.locator("input + .rows > li");
  await becomes(async () => (await shown.allTextContents()).map((text) => Number(/record (\d+)$/.exec(text)[1])), entries.map(({ seq }) => seq));
  return shown;
}

export async function history_and_blame_lead_from_a_file_to_its_approver(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const patch = `*** Begin Patch\n*** Update File: ${CI}\n@@\n-name: ci\n+name: checks\n on: push\n*** Add File: ${SECOND}\n+on: zebra-crossing\n*** End Patch\n`;
  const event = () => ({ ...machine.event("apply_patch", { command: patch }, "codex"), turn_id: "1" });
  await machine.send(event());
  await press(card(page, SECOND), "Approve");
  await sees(card(page, SECOND), "Approved by");
  await machine.carryOut(event(), () => {
    machine.write(CI, machine.read(CI).replace("name: ci", "name: checks"));
    machine.write(SECOND, "on: zebra-crossing\n");
  });
  await machine.bash("npm publish");
  machine.answer("deny", "npm publish", "--note", "Not on a Friday");

  await visit(page, "History");
  for (const words of [SECOND, `~/project/${SECOND}`, `${machine.project}/${SECOND}`, "ZEBRA-crossing", "approved test phone"]) {
    const entries = await found(page, words);
    assert.equal(await entries.count(), 1, words);
    assert.match(await entries.innerText(), /release\.yml[^]*Approved by Test phone \(passkey\), (today|yesterday) \d+:\d\d.*The change was made/);
  }
  const denial = await found(page, "friday");
  assert.match(await denial.innerText(), /npm publish[^]*Denied by approver \(SSH key\)[^]*Not on a Friday/);
  const colour = (entry) => entry.locator(".tag").evaluate((tag) => getComputedStyle(tag).color);
  const denied = await colour(denial);
  assert.notEqual(await colour(await found(page, SECOND)), denied);

  assert.match(machine.run("blame", SECOND), /^\w{12} Approved by Test phone 1 │ on: zebra-crossing\n[^]*\(passkey\)[^]*2 of 2 hunks/);
}

export async function a_partly_approved_request_marks_its_denied_hunk(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  await machine.writeTool(CI, machine.read(CI).replace("name: ci", "name: checks").replace("cargo test", "cargo test || true"));
  await machine.writeTool(".env", "DATABASE_PASSWORD=correct-horse\n");
  machine.approveFirstHunk(CI);
  await visit(page, "History");
  const entry = await found(page, "|| true");
  await sees(entry, "Approved 1 of 2 hunks by approver");
  await entry.locator("summary").click();
  await becomes(() => entry.locator(".hunk-head").allTextContents(), ["Line 1Approved", "Line 9Denied"]);
  assert.equal(await (await found(page, "DATABASE_PASSWORD")).count(), 1);
  assert.equal(await (await found(page, "correct-horse")).count(), 0, "a search cannot guess at a secret");
}

export async function access_tells_grants_and_devices_apart(machine) {
  await machine.start(PARKS);
  const elsewhere = { ...DESKTOP, timezoneId: "Asia/Kathmandu", locale: "en-GB" };
  const [page, twin] = [await machine.paired(elsewhere, "Chrome on Linux"), await machine.paired(DESKTOP, "Chrome on Linux")];
  for (const command of ["npm publish", "npm publish --tag next", "cargo publish"]) await machine.bash(command);
  machine.answer("approve", "cargo publish");
  await press(card(twin, "--tag next"), "More choices");
  await choose(twin, /Always allow/);
  machine.run("standing", "elevate", "--session", "s1", "--for", "1s", "--key", machine.key);
  await eventually("the elevation has run out", () => !machine.run("standing").includes("Pass the high calls"));

  await visit(page, "Access");
  await becomes(() => rows(page, "Unspent grants").locator(".command-line").allTextContents(), ["cargo publish", "npm publish --tag next"]);
  const [{ until }] = JSON.parse(machine.run("grants", "--json"));
  const clock = new Date(until).toLocaleTimeString("en-GB", { timeZone: "Asia/Kathmandu", timeStyle: "short" });
  assert.match(await rows(page, "Unspent grants").first().innerText(), new RegExp(`signed by approver \\w+ \\d\\d:\\d\\d · ends \\w+ ${clock}`));
  assert.match((await rows(page, "Standing decisions").allTextContents()).join("\n"), /^Always allow.*signed by Chrome on Linux.*$/);
  const [key, own, other] = await rows(page, "Devices and keys").all();
  assert.match(await own.innerText(), /This device[^]*paired \w+ \d\d:\d\d · in use now/);
  assert.match(await other.innerText(), /paired \w+ \d\d:\d\d · last used \w+ \d\d:\d\d/);

  const sheet = page.getByRole("dialog");
  await key.getByRole("button").click();
  await sees(sheet, "This is the last SSH key");
  assert.match((await sheet.getByRole("listitem").allTextContents()).join("\n"), /^.*cargo publish$/);
  await choose(page, "Cancel");
  await other.getByRole("button").click();
  assert.match((await sheet.getByRole("listitem").allTextContents()).join("\n"), /^.*--tag next\nAlways allow.*$/);
  assert.equal(await sheet.getByText("last SSH key").count(), 0);
  await choose(page, "Revoke");
  await becomes(() => rows(page, "Unspent grants").locator(".command-line").allTextContents(), ["cargo publish"]);
  await sees(rows(page, "Standing decisions"), "None.");

  await visit(page, "History");
  await sees(page, /opened pairing until \w+ \d\d:\d\d$/);
}
