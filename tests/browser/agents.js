// The agent session as the unit of the inbox.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import path from "node:path";
import { becomes, card, choose, CI, DESKTOP, eventually, PARKS, PHONE, press, rows, sees, visit } from "./machine.js";

const look = (tag) => tag.evaluate((element) => [element.textContent, getComputedStyle(element).color]);

export async function each_agent_keeps_its_own_name_colour_and_task(machine) {
  await machine.start(PARKS);
  let page = await machine.paired();
  await machine.send({ session_id: "one", cwd: machine.project, hook_event_name: "UserPromptSubmit", prompt: "Release the shop with NPM_TOKEN=b7Qx2mK9vLp4Zr8Tn3Wc" });
  await machine.prompt("Fix the flaky checkout test", "two");
  await machine.prompt("Yes, go on with that", "two");
  await visit(page, "Overview");
  await sees(page, "Release the shop");
  await visit(page, "Inbox");
  await machine.bash("npm publish", undefined, "one");
  await machine.bash("cargo publish", undefined, "two");
  const labels = () => Promise.all(["npm publish", "cargo publish"].map(async (text) => [...(await look(card(page, text).locator(".agent"))), await card(page, text).locator(".task").innerText()]));
  const [one, two] = await labels();
  assert(one[0] !== two[0] && one[1] !== two[1], `${one} and ${two}`);
  assert.deepEqual([one[2], two[2]], ["Release the shop with NPM_TOKEN=••••••", "Fix the flaky checkout test"]);
  assert.match(machine.run("pending"), new RegExp(`${one[0]}[^]*${two[0]}`), "the terminal has the same names");

  machine.daemon.kill("SIGTERM");
  await machine.daemon.ended;
  await machine.serve();
  page = await machine.paired();
  assert.deepEqual(await labels(), [one, two]);
}

export async function the_pile_is_grouped_and_filtered_by_project_and_agent(machine) {
  await machine.start(PARKS);
  const api = path.resolve("../api");
  execFileSync("git", ["init", "-q", api]);
  const ask = (tag, session, cwd = machine.project) => machine.send({ ...machine.event("Bash", { command: `npm publish --tag ${tag}` }, session), cwd });
  await ask("a1", "a");
  await ask("c1", "c", api);
  await ask("b1", "b");
  await ask("a2", "a");
  const page = await machine.paired(DESKTOP);
  const [a, b, c] = ["a1", "b1", "c1"].map((tag) => machine.pending().find(({ command }) => command.endsWith(tag)).agent_name);
  const pile = async () => (await page.locator(".pile-heading h2, .cards .command").allTextContents()).map((text) => text.replace("npm publish --tag ", ""));
  const sorted = [`${a} in ~/project`, "a1", "a2", `${b} in ~/project`, "b1", `${c} in ~/api`, "c1"];
  await becomes(pile, sorted);

  await ask("a3", "a");
  await becomes(pile, [...sorted, `${a} in ~/project`, "a3"]);
  await press(page, "Regroup");
  await becomes(pile, sorted.toSpliced(3, 0, "a3"));
  await page.getByLabel("Project", { exact: true }).selectOption("~/api (1)");
  await becomes(pile, [`${c} in ~/api`, "c1"]);
  await page.getByLabel("Agent", { exact: true }).selectOption(`${a} (3)`);
  await sees(page, "The filter hides 5 waiting requests");
  assert(!(await page.getByText("Nothing waits for you").isVisible()));
  await page.getByLabel("Project", { exact: true }).selectOption("All projects");
  await becomes(pile, [`${a} in ~/project`, "a1", "a2", "a3"]);
  await press(page, "Select all");
  await sees(page, "Review 3 selected");
  await page.getByLabel("Agent", { exact: true }).selectOption(`${b} (1)`);
  await page.getByText("Review 3 selected").waitFor({ state: "hidden" });

  await page.goto(`${machine.url}/#${machine.pending()[1].id}`);
  await card(page, "--tag c1").waitFor();
  await press(page, `Select all of ${a} in ~/project`);
  await sees(page, "Review 3 selected");

  await ask("a1", "b");
  await page.getByLabel("Agent", { exact: true }).selectOption(`${b} (2)`);
  await sees(card(page, "--tag a1"), `Also asked by ${b}`);
}

export async function an_agents_page_tells_the_summarys_story_and_acts_on_it(machine) {
  await machine.start(PARKS);
  const page = await machine.paired({ ...PHONE, permissions: ["clipboard-read", "clipboard-write"] });
  await machine.prompt("Tidy up and release", "night");
  machine.write("notes.md", "only copy\n");
  const removal = machine.event("Bash", { command: "rm notes.md" }, "night");
  await machine.carryOut(removal, () => execFileSync("rm", ["notes.md"]));
  for (const command of ["rm -rf /", "cargo publish", "npm publish"]) await machine.bash(command, undefined, "night");
  await machine.bash("gh pr merge 1", undefined, "another");
  machine.answer("deny", "cargo publish");
  await card(page, "npm publish").locator(".agent").click();

  const { happenings } = JSON.parse(machine.run("summary", "--json")).stories.find(({ agent }) => agent?.session === "night");
  assert.deepEqual(happenings.map(({ kind }) => kind), ["saved", "refused", "denied", "waits"]);
  await becomes(() => rows(page, "Its story").locator(".what").allTextContents(), happenings.map(({ what }) => what));
  await sees(page, "Tidy up and release");
  await sees(rows(page, "Passed without a question"), "1 command");
  await press(page, "Undo what it destroyed…");
  await choose(page, "Put back");
  assert.equal(machine.read("notes.md"), "only copy\n");

  const name = await page.getByRole("heading", { level: 1 }).innerText();
  await press(page, `Freeze ${name}`);
  await sees(page.locator(".about"), "Frozen");
  assert.deepEqual([(await machine.bash("ls", undefined, "night")).decision, (await machine.bash("ls", undefined, "another")).decision], ["deny", "pass"]);
  await press(page, `Thaw ${name}`);
  await sees(page.locator(".about"), "Running");

  await machine.announce({ session_id: "night", cwd: machine.project, hook_event_name: "SessionEnd" });
  const resume = `cd ${machine.project} && claude --resume night`;
  await sees(page.locator(".about"), resume);
  await visit(page, "Overview");
  await rows(page, "Earlier agents").getByRole("link", { name }).click();
  await press(page, "Show 1 waiting request");
  await sees(page, "The filter hides 1 waiting request");
  await press(card(page, "npm publish"), "Copy the command that resumes it");
  await becomes(() => page.evaluate(() => navigator.clipboard.readText()), resume);
  await press(card(page, "npm publish"), "Approve");
  await sees(card(page, "npm publish"), "will be told if it is resumed");
  await sees(card(page, "npm publish"), resume);
}

export async function the_away_switch_parks_calls_at_once_on_every_device(machine) {
  await machine.start('wait = "5m"');
  const page = await machine.paired();
  const away = page.getByRole("switch", { name: "Away" });
  await away.click();
  await becomes(() => page.locator(".status").innerText(), "Away");
  assert(await away.isChecked());
  assert.match((await machine.bash("npm publish")).text, /parked/);
  await away.click();
  await becomes(() => away.isChecked(), false);
  const heard = machine.bash("cargo publish");
  await sees(card(page, "cargo publish"), "releases the waiting agent");

  machine.run("away", "--for", "1h");
  await becomes(() => away.isChecked(), true);
  assert.equal((await heard).decision, "deny");
  await visit(page, "Overview");
  await sees(page, /parked at once, until (today|tomorrow)/);
}

export async function a_file_is_allowed_from_its_card_and_its_changes_are_signed_afterwards(machine) {
  await machine.start(PARKS);
  const page = await machine.paired();
  const original = machine.read(CI);
  const named = (name) => original.replace("name: ci", `name: ${name}`);
  const write = (name) => machine.carryOut(machine.event("Write", { file_path: path.resolve(CI), content: named(name) }), () => machine.write(CI, named(name)));
  await machine.writeTool(CI, named("first"));
  await press(card(page, CI), "More choices");
  await choose(page, /Let this agent session edit/);
  for (const name of ["first", "second", "third"]) await write(name);
  assert.deepEqual(machine.pending(), []);
  assert.equal((await machine.writeTool(CI, named("other"), "s2")).decision, "deny");

  await eventually("the last change is on record", () => /Permitted +1 │ name: third/.test(machine.attempt("blame", CI).stdout));
  await visit(page, "Overview");
  await rows(page, "Allowed, and not yet signed").getByRole("button").click();
  for (const text of ["name: third", "name: second"]) await sees(page.getByRole("dialog"), text);
  await choose(page, "Sign");
  await rows(page, "Allowed, and not yet signed").waitFor({ state: "detached" });
  assert.match(machine.run("blame", CI), /Signed afterwards by Test phone 1 │ name: third/);
  await visit(page, "History");
  await page.getByRole("searchbox").fill("name: third");
  await sees(page, "Signed afterwards by Test phone");
  machine.verify();
}
