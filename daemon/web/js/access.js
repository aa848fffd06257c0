// Who and what has leave to act, each with a button to end it.

/** @import { Child } from "./dom.js" */
/** @import { Access, Device } from "./types.js" */
import { get, post } from "./api.js";
import { button, h, notice, sheet } from "./dom.js";
import { agentTag } from "./labels.js";
import { pushRow } from "./push.js";
import { dotted, group, redrawn, row } from "./rows.js";
import { signingChoice } from "./signing.js";
import { counted, place, quoted, sentence, when } from "./words.js";

/** The most characters of a command that a row shows. */
const COMMAND = 300;

/** @typedef {{id: string, name: string, title: () => Child[], detail: () => Child[], effect: string, takes?: string[], warning?: Child}} Holder */

/** @param {Access["grants"][number]} grant @returns {Holder} */
function grantHolder({ id, headline, command, worktree, agent, approver, signed, until, unspent }) {
  const text = command.length > COMMAND ? `${command.slice(0, COMMAND)}…` : command;
  const signature = () => [`signed by ${approver} `, signed !== null && when(signed)];
  return {
    id,
    name: command ? text : sentence(headline),
    title: () => [sentence(headline), command && h("code", "command-line", text)],
    detail: () => dotted(agent && agentTag(agent), place(worktree), unspent > 1 && counted(unspent, "hunk"), signature(), ["ends ", when(until)]),
    effect: "The agent will have to ask again.",
  };
}

/** @param {Access["standing"][number]} standing @returns {Holder} */
function standingHolder({ id, summary, approver, agent, takes }) {
  const detail = () => dotted(agent && agentTag(agent), `signed by ${approver}`, id.slice(0, 12));
  return { id, name: sentence(summary), title: () => quoted(summary), detail, effect: "The usual policy applies again.", takes };
}

/** @param {Access["approvers"][number]} approver @param {Device} device @returns {Holder} */
function approverHolder({ id, name, kind, enrolled, last_signed, last_seen, last_ssh_key, takes }, device) {
  const used = id === device.id ? 0 : Math.max(last_signed ?? 0, last_seen ?? 0);
  const use = () => (id === device.id ? "in use now" : used > 0 ? ["last used ", when(used)] : "no use on record");
  const lastKey = "Without one, nothing can be signed in a terminal: no device can be paired, and no policy trusted. Enrol another first, with approvald approver add.";
  return {
    id,
    name,
    title: () => [name, " ", id === device.id && h("span", "tag cold", "This device")],
    detail: () => dotted(kind, enrolled !== null && [kind.startsWith("Passkey") ? "paired " : "enrolled ", when(enrolled)], use(), id.slice(0, 12)),
    effect: `${id === device.id ? "You will be signed out here. " : ""}It can no longer read, deny or approve. What it has signed stays in the log.`,
    takes,
    warning: last_ssh_key && notice("bad", "This is the last SSH key", lastKey),
  };
}

/** @param {Device} device */
export function accessPage(device) {
  /** @param {Holder} holder @param {Holder[]} all */
  function confirm({ id, title, detail, effect, takes = [], warning }, all) {
    const taken = all.filter((other) => takes.includes(other.id)).map((other) => h("li", "", other.title()));
    const content = [
      h("div", "", h("p", "", title()), h("p", "quiet", detail())),
      warning,
      h("p", "", effect),
      taken.length > 0 && h("div", "", h("strong", "", "These end with it"), h("ul", "consequences", taken)),
    ];
    sheet("Revoke this?", content, [signingChoice("danger", "Revoke", device, () => [{ decision: "revoke", id }])]);
  }

  const lists = h("div");
  const draw = redrawn(lists, (/** @type {Access} */ access) => {
    const [grants, standing] = [access.grants.map(grantHolder), access.standing.map(standingHolder)];
    /** @param {Holder} holder */
    const holderRow = (holder) => row(holder.title(), holder.detail(), button("refuse", "Revoke", () => confirm(holder, [...grants, ...standing]), `Revoke ${holder.name}`));
    return [
      group("Unspent grants", grants.map(holderRow), "Every approval has been used or has ended."),
      group("Standing decisions", standing.map(holderRow), "None. A card's ⋯ button offers them."),
      group("Devices and keys", access.approvers.map((approver) => holderRow(approverHolder(approver, device)))),
    ];
  });
  const signOut = button("", "Sign out", () => post("sign-out").then(() => location.reload()));
  const here = group("This browser", [pushRow(), row(device.name, "Its passkey signs it in again.", signOut)]);
  return {
    element: h("section", "", h("div", "title", h("h1", "", "Access")), lists, here),
    show: async () => draw(await get("access")),
  };
}
