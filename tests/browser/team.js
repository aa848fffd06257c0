// The hub's inbox. The Rust side has a team running, with this machine as the lead's, and two edits waiting on another.

import assert from "node:assert/strict";
import { card, choose, eventually, press, sees, visit } from "./machine.js";

export async function a_colleague_answers_in_the_hubs_inbox(machine) {
  machine.startDaemon = async () => {};
  await machine.start();
  const [page, pair] = [await machine.device(), machine.spawn(process.env.APPROVALD, ["team", "pair", "--key", machine.key])];
  await page.goto(await eventually("a link is printed", () => /https?:\S+#pair=\S+(?=\s)/.exec(pair.said)?.[0]));
  await press(page, "Create a passkey");
  assert.equal(await pair.ended, 0, pair.said);

  const [signed, fresh] = [card(page, "name: checks"), card(page, "name: new")];
  await sees(signed, "On dev-laptop, whose owner is dev");
  await sees(signed, "Signed by backend. Needs 1 more of all (lead).");
  assert.equal(await page.getByRole("button", { name: "Freeze" }).count(), 0);
  await press(signed, "Approve");
  await sees(signed, "Approved by backend and lead");

  await press(fresh, "Approve");
  await sees(fresh, "Signed by lead. Needs 1 more of all (backend).");
  await page.getByLabel("Waiting for me").check();
  await sees(page, "The filter hides 1 waiting request");
  await page.getByLabel("Waiting for me").uncheck();
  await press(fresh, "Deny");
  await choose(page, "Deny");
  await sees(fresh, "Denied by lead");
  assert.equal(page.touches, 3);

  await visit(page, "Access");
  await sees(page, "Its passkey answers as lead.");
}
