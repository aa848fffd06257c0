// Changes to protected files that an allowance or a role let through, to be signed afterwards in one diff.

/** @import { Device, Unsigned } from "./types.js" */
import { get } from "./api.js";
import { diff } from "./diff.js";
import { button, h, sheet, toast } from "./dom.js";
import { sign } from "./passkey.js";
import { group, redrawn, row } from "./rows.js";
import { signingChoice } from "./signing.js";
import { counted, place } from "./words.js";

/** Lines that were written and taken out again are signed for too. @param {Unsigned["undone"][number]} undone */
function undoneView({ path, lines }) {
  const rows = lines.map(({ sign, text }) => ({ sign, number: null, pieces: [text] }));
  return { path, hunks: [{ id: "", title: "changed, and changed back since", lines: rows }] };
}

/** @param {Device} device */
export function unsignedList(device) {
  /** @param {Unsigned} unsigned */
  function review({ worktree, decision, changes, files, undone }) {
    const intro = h("p", { className: "quiet", tabIndex: -1, autofocus: true }, "These are already in ", place(worktree), ". Your signature lets a strict audit accept them.");
    const action = async () => toast((await sign(device, [decision]).finally(load)).join(" "));
    const content = [intro, h("div", "facts", diff([...files, ...undone.map(undoneView)], Infinity))];
    sheet(`Sign for ${counted(changes, "change")}?`, content, [signingChoice("primary", "Sign", device, () => [decision], action)]).dialog.classList.add("roomy");
  }

  /** @param {Unsigned} unsigned */
  function unsignedRow(unsigned) {
    const paths = new Set([...unsigned.files, ...unsigned.undone].map(({ path }) => path));
    const title = [`${counted(unsigned.changes, "change")} in `, place(unsigned.worktree)];
    return row(title, [...paths].join(", "), button("", "Review…", () => review(unsigned), `Review the changes in ${unsigned.worktree}`));
  }

  const element = h("div");
  const draw = redrawn(element, (/** @type {Unsigned[]} */ list) => [group("Allowed, and not yet signed", list.map(unsignedRow))]);
  const load = async () => draw(await get("unsigned"));
  return { element, load };
}
