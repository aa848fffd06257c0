// Work that was saved before it was destroyed, with a signed way to put it back.

/** @import { Decision, Device, Lost, SavedListing, SavedPreview } from "./types.js" */
import { get, post } from "./api.js";
import { diff } from "./diff.js";
import { button, fill, h, icon, report, sheet, toast } from "./dom.js";
import { sign } from "./passkey.js";
import { group, row } from "./rows.js";
import { signingChoice } from "./signing.js";
import { counted, now, place, when } from "./words.js";

/** @type {[string, number][]} */
const PERIODS = [["Last 15 minutes", 0.25], ["Last hour", 1], ["Last 24 hours", 24], ["All that is kept", Infinity]];

const CAUSES = { discard: "Before", breach: "Undone after", replaced: "Replaced by" };
const STATES = { missing: "Missing", overwritten: "Overwritten", edited_since: "Edited since" };

/** The most lines of differences that a sheet shows. */
const LINES = 5000;

/** @param {SavedPreview["files"][number]} file */
function fileLine({ path, state, later_versions }) {
  const later = later_versions > 0 && h("span", "quiet", ` (${counted(later_versions, "later version")} also saved)`);
  return h("li", "", h("span", state === "edited_since" ? "tag warn" : "tag", STATES[state]), h("code", "", path), later);
}

/** @param {SavedPreview} preview */
function differences({ files, diffs, remarks }) {
  const unshown = files.length - diffs.length - remarks.length;
  return [
    diff(diffs, LINES),
    remarks.map((remark) => h("p", "quiet", remark)),
    unshown > 0 && h("p", "quiet", `The lines of ${counted(unshown, "more file")} are not shown.`),
  ];
}

/**
 * Shows what would be put back. The signature covers exactly that.
 * @param {Device} device @param {string} title @param {Lost} lost @param {() => unknown} reload
 */
export async function reviewSaved(device, title, lost, reload) {
  /** @type {SavedPreview} */
  const preview = await post("saved/preview", { lost });
  const { plan, calls, files, tips, problems } = preview;
  const warnings = problems.map((problem) => h("p", "notice warn", icon("warn"), problem));
  if (files.length + tips.length === 0) return sheet("There is nothing to put back", warnings, []);

  const lines = h("div", "", ...differences(preview));
  const reveal = button("link", [icon("eye"), "Reveal secrets"], async () => {
    /** @type {SavedPreview} */
    const revealed = await post("saved/preview", { lost, reveal: true });
    if (revealed.plan !== plan) throw new Error("The files have changed since they were shown; look at them again.");
    fill(lines, ...differences(revealed));
    reveal.remove();
  });
  const isMasked = JSON.stringify(preview.diffs).includes("••••••");
  const content = h(
    "div",
    "saved-plan",
    warnings,
    h("ul", { ariaLabel: "Calls" }, calls.map(({ time, command }) => h("li", "", h("code", "", command), " ", when(time)))),
    h("ul", { ariaLabel: "To put back" }, files.map(fileLine), tips.map((tip) => h("li", "", h("span", "tag", "Commits"), tip))),
    files.some(({ state }) => state !== "missing") && h("p", "quiet", "What those files hold now is saved first."),
    isMasked && reveal,
    lines,
  );
  /** @type {Decision[]} */
  const decisions = [{ decision: "put_back", lost, plan }];
  async function action() {
    const outcomes = await sign(device, decisions).finally(reload);
    toast(outcomes.join(" "));
  }
  sheet(title, [content], [signingChoice("primary", "Put back", device, () => decisions, action)]).dialog.classList.add("roomy");
}

/** @param {Device} device */
export function savedPage(device) {
  const lists = h("div");
  const options = PERIODS.map(([label, hours]) => h("option", { value: String(hours), selected: hours === 24 }, label));
  const period = h("select", { ariaLabel: "Period of saved work", onchange: () => load().catch(report) }, options);

  /** @param {SavedListing["sessions"][number]} listed @param {number} since */
  function sessionRow({ session, name, host, worktree, time, calls }, since) {
    const undo = () => reviewSaved(device, `Undo what ${name} destroyed?`, { type: "session", session, since }, load);
    const detail = [`${name} · ${counted(calls, "call")} · the last `, when(time)];
    return row([h("strong", "", host), " in ", place(worktree)], detail, button("", "Undo…", undo, `Undo ${host} ${name}`));
  }

  /** @param {SavedListing["entries"][number]} entry */
  function entryRow({ id, time, cause, command, worktree, holds }) {
    const compare = () => reviewSaved(device, "Put this back?", { type: "entry", entry: id }, load);
    const detail = [`${CAUSES[cause]} `, h("code", "", command.length > 100 ? `${command.slice(0, 100)}…` : command), " · ", place(worktree), " · ", when(time)];
    return row(holds, detail, button("", "Compare…", compare, `Compare ${holds}`));
  }

  async function load() {
    const hours = period.value;
    const since = Math.max(0, Math.round(now() - Number(hours) * 3_600_000));
    /** @type {SavedListing} */
    const { sessions, entries, count } = await get("saved", { since: String(since) });
    if (hours !== period.value) return;
    const more = count > entries.length ? [h("li", "row quiet", `${counted(count - entries.length, "older save")}: see approvald saved list.`)] : [];
    fill(
      lists,
      group("Agent sessions", sessions.map((session) => sessionRow(session, since)), "No agent destroyed any work in this period."),
      group("Saves", [...entries.map(entryRow), ...more]),
    );
  }

  return { element: h("section", "", h("div", "title", h("h1", "", "Saved"), period), lists), enter: load };
}
