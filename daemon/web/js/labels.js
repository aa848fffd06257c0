// An agent session as it appears on every page: its short name in its colour.

/** @import { Label } from "./types.js" */
import { h } from "./dom.js";

const ROUTE = "agent/";

/** @param {Label} label */
export function agentTag({ name, colour }) {
  return h("span", `agent colour-${colour}`, name);
}

/** The tag, leading to the agent's page. @param {Label} label */
export function agentLink({ name, colour, session }) {
  return h("a", { className: `agent colour-${colour}`, href: `#${ROUTE}${encodeURIComponent(session)}` }, name);
}

/** The session whose page an address names, if it names one. @param {string} fragment */
export function sessionIn(fragment) {
  return fragment.startsWith(ROUTE) ? new URLSearchParams(`session=${fragment.slice(ROUTE.length)}`).get("session") : null;
}
