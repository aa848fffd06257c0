// What a team adds to the inbox: whose machine a request is from, who has signed, and who is still needed.

/** @import { CardView, Device, Waiting } from "./types.js" */
import { post } from "./api.js";
import { button, h } from "./dom.js";
import { addCardLine, addFilter } from "./extras.js";
import { group, row } from "./rows.js";

/** @param {CardView} view @param {Waiting} request */
function teamLines({ team }, { team: tally }) {
  if (!team || !tally) return null;
  const { signed, needed, needs_quorum } = tally;
  const machine = team.machine !== undefined && h("p", "", "On ", h("strong", "", team.machine), ", whose owner is ", h("strong", "", team.owner ?? ""));
  const votes = needs_quorum && h("p", "", signed.length > 0 && ["Signed by ", h("strong", "", signed.join(", ")), ". "], "Needs ", h("strong", "", needed), ".");
  const elsewhere = needs_quorum && !machine && h("p", "quiet", "Those who count sign in the team's inbox, or in a terminal.");
  const withheld = team.withheld && h("p", "quiet", "Secrets were masked or withheld on that machine, and a yes covers them unseen.");
  return (machine || votes) && h("div", "team", machine, votes, elsewhere, withheld);
}

/** Call it before the inbox opens. @param {Device} device */
export function addTeam({ team }) {
  addCardLine(teamLines);
  if (team) addFilter({ label: "Waiting for me", admits: (request) => Boolean(request.team?.waits_for.includes(team.person)) });
}

/** What a hub has in place of a daemon's other pages. @param {Device} device */
export function hubAccessPage({ name, team }) {
  const signOut = button("", "Sign out", () => post("sign-out").then(() => location.reload()));
  const rows = [row(name, `Its passkey answers as ${team?.person}.`, signOut), row("The roster, machines and passkeys", ["In a terminal: ", h("code", "", "approvald team show")])];
  return { element: h("section", "", h("div", "title", h("h1", "", "Access")), group("This browser", rows)) };
}
