// Putting saved work back.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { choose, press, sees, toasts, visit } from "./machine.js";

/** The short name of the session "alpha". */
const ALPHA = "crisp-otter";

/** The command passes, and is really run on the scratch project's files. */
async function destroy(machine, command, session) {
  assert.equal((await machine.bash(command, undefined, session)).decision, "pass");
  execFileSync("sh", ["-c", command]);
}

export async function a_session_is_undone_exactly_as_shown_and_only_with_a_signature(machine) {
  await machine.start();
  const page = await machine.paired();
  const toasted = await toasts(page);
  machine.write("src/main.rs", "an afternoon's work\n");
  machine.write("<b>notes.md", "only copy\n");
  machine.write("other.md", "another agent's doing\n");
  await destroy(machine, "echo broken > src/main.rs; rm '<b>notes.md'", "alpha");
  await destroy(machine, "rm other.md", "beta");
  await visit(page, "Saved");
  await press(page, `Undo Claude Code ${ALPHA}`);
  const sheet = page.getByRole("dialog");
  const listed = sheet.getByRole("list", { name: "To put back" }).getByRole("listitem");
  await listed.first().waitFor();
  assert.deepEqual(await listed.allTextContents(), ["Missing<b>notes.md", "Overwrittensrc/main.rs"]);
  assert.deepEqual(await sheet.locator("del").allTextContents(), ["broken"]);

  machine.write("src/main.rs", "the person's own edit\n");
  await press(sheet, "Put back");
  await sees(sheet, "changed since they were shown");
  assert.equal(machine.read("src/main.rs"), "the person's own edit\n");
  await choose(page, "Cancel");

  const unsigned = await page.evaluate(async () => {
    const post = (path, body) => fetch(`/api/${path}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    const lost = { type: "session", session: "alpha", since: 0 };
    const { plan } = await (await post("saved/preview", { lost })).json();
    const statement = await (await post("draft", { decisions: [{ decision: "put_back", lost, plan }] })).json();
    const answer = await post("decide", { statement, proof: { type: "passkey", authenticator_data: "", client_data: "", signature: "" } });
    return { drafted: statement.includes(plan), accepted: answer.ok };
  });
  assert.deepEqual(unsigned, { drafted: true, accepted: false });
  assert(!fs.existsSync("<b>notes.md"));

  await press(page, `Undo Claude Code ${ALPHA}`);
  page.touches = 0;
  await choose(page, "Put back");
  await toasted("Put back 2 of 2. What that replaced is saved as");
  assert.deepEqual([page.touches, machine.read("src/main.rs"), machine.read("<b>notes.md")], [1, "an afternoon's work\n", "only copy\n"]);
  assert(!fs.existsSync("other.md"));
  await sees(page, "Replaced by");
  assert.match(machine.run("log", "show"), /Test phone \(passkey\) chose to put back what session alpha destroyed/);
  machine.verify();
}

export async function one_save_is_compared_with_its_secrets_masked_and_put_back(machine) {
  await machine.start('wait = "0s"');
  const page = await machine.paired();
  machine.write(".env", "API_KEY=not-a-real-key\n");
  assert.equal((await machine.bash("rm .env")).decision, "deny");
  fs.rmSync(".env");
  await visit(page, "Saved");
  await sees(page, "No agent destroyed any work");
  await press(page, "Compare .env");
  const sheet = page.getByRole("dialog");
  await sees(sheet, "API_KEY=••••••");
  await press(sheet, "Reveal secrets");
  await sees(sheet, "API_KEY=not-a-real-key");
  await choose(page, "Put back");
  assert.equal(machine.read(".env"), "API_KEY=not-a-real-key\n");
  await press(page, "Compare .env");
  await sees(page, "There is nothing to put back");
}
