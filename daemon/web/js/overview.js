// The morning view: what happened while the person was away.

/** @import { AgentView, Device, Overview, Section, State } from "./types.js" */
import { get, post } from "./api.js";
import { button, fill, h, icon, report } from "./dom.js";
import { sign } from "./passkey.js";
import { entryRow, group, redrawn, row } from "./rows.js";
import { counted, place, when } from "./words.js";

/** @type {[string, number][]} */
const PERIODS = [["Last 12 hours", 12], ["Last 24 hours", 24], ["Last 7 days", 168]];

/** @type {[name: Exclude<keyof Overview, "passes">, title: string, none?: string][]} */
const SECTIONS = [
  ["ungranted", "Changed without a grant"],
  ["put_back", "Put back"],
  ["refused", "Refused"],
  ["unwatched", "Unwatched", "No unwatched period is on record."],
];

/** @param {number} count @param {string} label @param {string} tone Its colour when the count is not zero. */
function figure(count, label, tone) {
  return [h("strong", count > 0 ? tone : "quiet", count.toLocaleString("en")), label];
}

/** @param {string} title @param {Section} section @param {string} [none] */
function listed(title, { count, entries }, none) {
  const rest = count - entries.length;
  const more = h("li", "row quiet", h("a", { href: "#history" }, `${rest.toLocaleString("en")} more in the history`));
  return group(title, [...entries.map(entryRow), ...(rest > 0 ? [more] : [])], none);
}

/** @param {Device} device */
export function overviewPage(device) {
  const [problems, tiles, agents, lists, passes] = [h("div"), h("div", "tiles"), h("div"), h("div"), h("p", "footnote")];
  const options = PERIODS.map(([label, hours]) => h("option", { value: String(hours), selected: hours === 24 }, label));
  const period = h("select", { ariaLabel: "Period", onchange: () => load().catch(report) }, options);
  let waiting = 0;

  /** @param {AgentView} agent */
  function agentRow({ host, session, name, worktree, last_seen, frozen, confinement }) {
    const action = frozen
      ? button("", "Thaw", () => sign(device, [{ decision: "thaw", session }]), `Thaw ${host} ${name}`)
      : button("", "Freeze", () => post("freeze", { session }), `Freeze ${host} ${name}`);
    return row([h("strong", "", host), " in ", place(worktree)], [frozen && h("span", "tag cold", "Frozen"), `${name} · ${confinement ? `${confinement} · ` : ""}seen `, when(last_seen)], action);
  }

  const drawProblems = redrawn(problems, (/** @type {string[]} */ list) => list.map((problem) => h("p", "notice warn", icon("warn"), problem)));
  const drawAgents = redrawn(agents, (/** @type {AgentView[]} */ list) => [group("Live agents", list.map(agentRow), "No agent is running.")]);
  const drawTiles = redrawn(tiles, (/** @type {[number, Overview]} */ [count, { refused, ungranted, put_back }]) => [
    h("a", { className: "tile", href: "#inbox" }, figure(count, "waiting", "warn")),
    h("p", "tile", figure(refused.count, "refused", "bad")),
    h("p", "tile", figure(ungranted.count, "changed without a grant", "warn")),
    h("p", "tile", figure(put_back.count, "put back", "bad")),
  ]);
  // Each by itself, so that news in one does not close a row that is being read in another.
  const drawLists = SECTIONS.map(([name, title, none]) => {
    const draw = redrawn(lists.appendChild(h("div")), (/** @type {Section} */ section) => [listed(title, section, none)]);
    return (/** @type {Overview} */ overview) => draw(overview[name]);
  });

  async function load() {
    const hours = period.value;
    /** @type {Overview} */
    const overview = await get("overview", { hours });
    if (hours !== period.value) return;
    drawTiles([waiting, overview]);
    for (const draw of drawLists) draw(overview);
    fill(passes, overview.passes > 0 && `${counted(overview.passes, "routine call")} passed without troubling you.`);
  }

  return {
    element: h("section", "", h("div", "title", h("h1", "", "Overview"), period), problems, tiles, agents, lists, passes),
    /** @param {State} state */
    show(state) {
      waiting = state.requests.length;
      drawProblems(state.problems);
      drawAgents(state.agents);
      return load();
    },
  };
}
