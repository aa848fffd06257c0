// The log, newest first, with whether it verifies.

/** @import { History, Soundness } from "./types.js" */
import { get } from "./api.js";
import { button, explain, fill, h, icon, report } from "./dom.js";
import { entryRow } from "./rows.js";
import { counted, when } from "./words.js";

export function historyPage() {
  const soundness = h("div", { role: "status" });
  const rows = h("ul", "rows");
  const search = h("input", { type: "search", ariaLabel: "Search the history", placeholder: "Search commands, paths and names", maxLength: 200 });
  const older = button("wide", "Show older", () => load(next));
  const none = h("p", { className: "footnote", hidden: true }, "Nothing matches.");
  /** Where the next page starts. @type {number | null} */
  let next = null;
  let latest = 0;
  let timer = 0;

  /** @param {number | null} before */
  async function load(before) {
    const mine = ++latest;
    /** @type {History} */
    const page = await get("history", { search: search.value.trim(), ...(before !== null && { before: String(before) }) });
    if (mine !== latest) return;
    if (before === null) fill(rows);
    rows.append(...page.entries.map(entryRow));
    next = page.next;
    older.hidden = next === null;
    rows.hidden = rows.childElementCount === 0;
    none.hidden = !rows.hidden || next !== null;
  }

  /** @param {string} tone @param {string} title @param {(Node | string)[]} detail */
  function say(tone, title, ...detail) {
    const symbol = tone === "good" ? "yes" : tone ? "warn" : "history";
    fill(soundness, h("div", `notice ${tone}`, icon(symbol), h("div", "", h("strong", "", title), h("p", "", detail))));
  }

  async function verify() {
    say("", "Checking the log…", "Every hash and signature.");
    try {
      /** @type {Soundness} */
      const { records, fault, time } = await get("soundness");
      if (fault) say("bad", "The log does not verify", fault);
      else say("good", "The log verifies", `${counted(records, "record")}, checked `, when(time), " by the daemon.");
    } catch (error) {
      say("warn", "The log could not be checked", explain(error));
    }
  }

  older.hidden = true;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => load(null).catch(report), 200);
  };
  const refresh = () => Promise.all([load(null), verify()]);
  return {
    element: h("section", "", h("div", "title", h("h1", "", "History"), button("link", "Refresh", refresh)), soundness, search, rows, none, older),
    search,
    enter: refresh,
  };
}
