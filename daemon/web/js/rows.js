// The lists that the overview, the history and the access page are made of.

/** @import { Child } from "./dom.js" */
/** @import { Entry } from "./types.js" */
import { get } from "./api.js";
import { explain, fill, h, icon } from "./dom.js";
import { Facts, who } from "./facts.js";
import { quoted, when } from "./words.js";

/** @param {string} title @param {HTMLElement[]} rows @param {string} [none] Without it, an empty group is left out. */
export function group(title, rows, none) {
  if (rows.length === 0 && !none) return null;
  return h("section", "group", h("h2", "", title), h("ul", "rows", rows.length > 0 ? rows : h("li", "row quiet", none)));
}

/** @param {Child | Child[]} title @param {Child | Child[]} detail @param {Child} [action] */
export function row(title, detail, action) {
  return h("li", "row", h("div", "grow", h("p", "", title), h("p", "quiet", detail)), action);
}

/** A record of the log, which opens to show its command or diff if it has one. @param {Entry} entry */
export function entryRow({ seq, time, label, tone, summary, detailed }) {
  const line = h("div", "grow", h("p", "", quoted(summary)), h("p", "quiet", h("span", `tag ${tone}`, label), when(time), ` · record ${seq}`));
  if (!detailed) return h("li", "row", line);
  const body = h("div", "detail");
  const details = h("details", "", h("summary", "row", line, icon("down")), body);
  details.ontoggle = () => {
    details.ontoggle = null;
    get(`records/${seq}`).then(
      (card) => fill(body, who(card), new Facts(card).element),
      (error) => fill(body, h("p", "bad", explain(error))),
    );
  };
  return h("li", "", details);
}

/**
 * Redraws a part of the page only when what it shows has changed, so that focus and open rows survive.
 * @template T
 * @param {Element} element
 * @param {(data: T) => (Child | Child[])[]} draw
 * @returns {(data: T) => void}
 */
export function redrawn(element, draw) {
  let last = "";
  return (data) => {
    const shown = JSON.stringify(data);
    if (shown !== last) fill(element, ...draw(data));
    last = shown;
  };
}
