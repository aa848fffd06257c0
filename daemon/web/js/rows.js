// The lists that the overview, the history and the access page are made of.

/** @import { Child } from "./dom.js" */
/** @import { Entry, HunkView, Recap, Receipt } from "./types.js" */
import { get } from "./api.js";
import { explain, fill, h, icon } from "./dom.js";
import { Facts, who } from "./facts.js";
import { agentTag } from "./labels.js";
import { counted, place, quoted, when } from "./words.js";

/** @param {string} title @param {HTMLElement[]} rows @param {string} [none] Without it, an empty group is left out. */
export function group(title, rows, none) {
  if (rows.length === 0 && !none) return null;
  return h("section", "group", h("h2", "", title), h("ul", "rows", rows.length > 0 ? rows : h("li", "row quiet", none)));
}

/** @param {Child | Child[]} title @param {Child | Child[]} detail @param {Child} [action] */
export function row(title, detail, action) {
  return h("li", "row", h("div", "grow", h("p", "", title), h("p", "quiet", detail)), action);
}

/** Joins the pieces that are there with dots. @param {(Child | Child[])[]} pieces */
export function dotted(...pieces) {
  return pieces.filter(Boolean).flatMap((piece, index) => [index > 0 && " · ", piece].flat());
}

/** Who answered a request, for which hunks, and what became of it. @param {Recap} recap */
function answerView({ receipt, proof, answered, note, files, made }) {
  const total = files.reduce((sum, file) => sum + file.hunks, 0);
  const isPartial = receipt?.accepted && receipt.hunks.length < total;
  /** @param {Recap["files"][number]} file */
  const fileLine = ({ path, hunks, accepted }) => h("li", "", h("code", "", path), isPartial && ` · ${accepted} of ${counted(hunks, "hunk")}`);
  const paths = files.length > 1 && h("ul", "paths", files.map(fileLine));
  if (!receipt) return [paths];
  const share = isPartial && ` ${receipt.hunks.length} of ${counted(total, "hunk")}`;
  const signer = receipt.by && [receipt.failed ? ", though answered by " : " by ", h("strong", "", receipt.by), proof && ` (${proof})`];
  const use = made !== null && made > 0 && ` ${made === receipt.hunks.length ? "The change was made" : `${made} of its hunks were made`}.`;
  return [
    paths,
    h("p", "answer", receipt.verdict, share, signer, answered !== null && [", ", when(answered)], `. ${receipt.progress}`, use),
    note && h("p", "answer", "Note: ", h("q", "", note)),
  ];
}

/** Marks each hunk of an answered request. @param {Receipt | null} receipt */
function hunkMarks(receipt) {
  if (!receipt?.by || receipt.failed) return undefined;
  return (/** @type {HunkView} */ { id }) => (receipt.hunks.includes(id) ? h("span", "tag good", receipt.verdict) : h("span", "tag bad", "Denied"));
}

/**
 * A row that opens to show a record's command or diff.
 * @param {HTMLElement} line @param {number} seq
 * @param {string} [answered] The record's id, if it is a request that is no longer open.
 */
export function openingRow(line, seq, answered) {
  const body = h("div", "detail");
  const details = h("details", "", h("summary", "row", line, icon("down")), body);
  details.ontoggle = async () => {
    if (!details.open || body.querySelector(".facts")) return;
    fill(body, h("p", "quiet", "Loading…"));
    try {
      const [card, receipt] = await Promise.all([get(`records/${seq}`), answered ? get(`requests/${answered}/receipt`) : null]);
      fill(body, who(card), new Facts(card, { mark: hunkMarks(receipt) }).element);
    } catch (error) {
      fill(body, h("p", "bad", explain(error)));
    }
  };
  return h("li", "", details);
}

/** @param {Entry} entry */
export function entryRow({ seq, time, label, tone, summary, detailed, agent, worktree, request, endorsement }) {
  const about = dotted(time !== null && when(time), agent && agentTag(agent), worktree && place(worktree), `record ${seq}`);
  const signed = endorsement && h("p", "answer", "Signed afterwards by ", h("strong", "", endorsement.by), ", ", when(endorsement.time), ".");
  const line = h("div", "grow", h("p", "", h("span", `tag ${tone}`, label), quoted(summary)), ...(request ? answerView(request) : []), signed, h("p", "quiet", about));
  return detailed ? openingRow(line, seq, request?.receipt && request.seq === seq ? request.id : undefined) : h("li", "row", line);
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
