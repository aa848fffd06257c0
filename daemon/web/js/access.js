// Who and what has leave to act, each with a button to end it.

/** @import { Access, Device } from "./types.js" */
import { get, post } from "./api.js";
import { button, h, sheet } from "./dom.js";
import { sign } from "./passkey.js";
import { pushRow } from "./push.js";
import { group, redrawn, row } from "./rows.js";
import { counted, place, quoted, sentence, when } from "./words.js";

/** @param {Device} device */
export function accessPage(device) {
  /** @param {string} id @param {string} name @param {string} effect */
  function revoke(id, name, effect) {
    const action = () => sign(device, [{ decision: "revoke", id }]);
    const confirm = () => sheet("Revoke this?", [h("p", "", name), h("p", "quiet", effect)], [{ label: "Revoke", className: "danger", action }]);
    return button("refuse", "Revoke", confirm, `Revoke ${name}`);
  }

  /** @param {Access["grants"][number]} grant */
  function grantRow({ id, headline, worktree, approver, until, unspent }) {
    const detail = [place(worktree), unspent > 1 && ` · ${counted(unspent, "hunk")}`, ` · by ${approver} · ends `, when(until)];
    return row(sentence(headline), detail, revoke(id, sentence(headline), "The agent will have to ask again."));
  }

  /** @param {Access["standing"][number]} standing */
  function standingRow({ id, summary }) {
    return row(quoted(summary), id.slice(0, 12), revoke(id, sentence(summary), "The usual policy applies again."));
  }

  /** @param {Access["approvers"][number]} approver */
  function approverRow({ id, name, kind }) {
    const title = [name, " ", id === device.id && h("span", "tag good", "This device")];
    return row(title, `${kind} · ${id.slice(0, 12)}`, revoke(id, name, "It can no longer read, deny or approve. What it has signed stays in the log."));
  }

  const lists = h("div");
  const draw = redrawn(lists, (/** @type {Access} */ { grants, standing, approvers }) => [
    group("Unspent grants", grants.map(grantRow), "Every approval has been used or has ended."),
    group("Standing decisions", standing.map(standingRow), "None. A card's ⋯ button offers them."),
    group("Devices and keys", approvers.map(approverRow)),
  ]);
  const signOut = button("", "Sign out", () => post("sign-out").then(() => location.reload()));
  const here = group("This browser", [pushRow(), row(device.name, "Its passkey signs it in again.", signOut)]);
  return {
    element: h("section", "", h("div", "title", h("h1", "", "Access")), lists, here),
    show: async () => draw(await get("access")),
  };
}
