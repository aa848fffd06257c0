// The log, newest first, with whether it verifies. A request is one entry, with its answer and what came of it.

/** @import { History, Soundness, State } from "./types.js" */
import { get } from "./api.js";
import { button, explain, fill, h, notice } from "./dom.js";
import { entryRow } from "./rows.js";
import { counted, quoted, when } from "./words.js";

/** Verifying reads the whole log. */
const VERIFYING = 120_000;

export function historyPage() {
  const soundness = h("div", { role: "status" });
  const rows = h("ul", { className: "rows", hidden: true });
  const search = h("input", { type: "search", ariaLabel: "Search the history", placeholder: "Search paths, people, commands, diffs" });
  const older = button("wide", "Show older", () => load(next));
  const remark = h("div", { role: "status" });
  /** Where the next page starts. @type {number | null} */
  let next = null;
  /** Why the daemon has halted, which no earlier check outweighs. @type {string | null} */
  let halted = null;
  let latest = 0;
  let timer = 0;

  /** Reads on until something is found, or the log ends. @param {number | null} before */
  async function load(before) {
    const mine = ++latest;
    try {
      /** @type {History} */
      const page = await get("history", { search: search.value.trim(), ...(before !== null && { before: String(before) }) });
      if (mine !== latest) return;
      if (before === null) fill(rows);
      rows.append(...page.entries.map(entryRow));
      next = page.next;
      const readsOn = page.entries.length === 0 && next !== null;
      const isEmpty = rows.childElementCount === 0;
      fill(remark, (readsOn || isEmpty) && h("p", "footnote", readsOn ? "Searching older records…" : "Nothing matches."));
      if (readsOn) load(next);
    } catch (error) {
      if (mine !== latest) return;
      if (before === null) fill(rows);
      next = before;
      fill(remark, notice("warn", "The history could not be read", explain(error)));
    }
    older.hidden = next === null;
    rows.hidden = rows.childElementCount === 0;
  }

  /** @param {HTMLElement} finding */
  function say(finding) {
    fill(soundness, halted ? notice("bad", "The log does not verify", quoted(halted)) : finding);
  }

  async function verify() {
    say(notice("", "Checking the log…", "Every hash and signature."));
    try {
      /** @type {Soundness} */
      const { records, fault, time } = await get("soundness", undefined, VERIFYING);
      halted = fault;
      say(notice("good", "The log verifies", `${counted(records, "record")}, checked by the daemon `, when(time), "."));
    } catch (error) {
      say(notice("warn", "The log could not be checked", explain(error)));
    }
  }

  older.hidden = true;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => load(null), 200);
  };
  const refresh = () => Promise.all([load(null), verify()]);
  return {
    element: h("section", "", h("div", "title", h("h1", "", "History"), button("link", "Refresh", refresh)), soundness, search, rows, remark, older),
    search,
    enter: refresh,
    /** @param {State} state */
    async show(state) {
      if (state.halted === halted) return;
      halted = state.halted;
      verify();
    },
  };
}
