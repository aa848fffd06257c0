// The morning view: what happened while the person was away.

/** @import { AgentView, Device, Label, Overview, Section, State, Story, Summary } from "./types.js" */
import { freezeButton } from "./agent.js";
import { get } from "./api.js";
import { h, icon, notice, report } from "./dom.js";
import { agentLink } from "./labels.js";
import { dotted, entryRow, group, redrawn, row } from "./rows.js";
import { unsignedList } from "./unsigned.js";
import { counted, now, place, quoted, when } from "./words.js";

/** @type {[string, number][]} */
const PERIODS = [["Last 12 hours", 12], ["Last 24 hours", 24], ["Last 7 days", 168]];

/** @type {[name: Exclude<keyof Overview, "passes">, title: string, none?: string][]} */
const SECTIONS = [
  ["unreadable", "Records that cannot be read"],
  ["ungranted", "Changed without a grant"],
  ["put_back", "Put back"],
  ["refused", "Refused"],
  ["denied", "Denied"],
  ["approved", "Approved"],
  ["adopted", "Edited with no agent at work"],
  ["unwatched", "Unwatched", "No unwatched period is on record."],
];

/** The most agents that are listed besides the live ones. */
const EARLIER = 20;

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

/** @param {[Story, Label]} agent */
function earlierRow([{ host, worktree, last_seen, happenings }, label]) {
  const waiting = happenings.filter(({ kind }) => kind === "waits").length;
  const title = [agentLink(label), " ", h("strong", "", host), " in ", place(worktree)];
  return row(title, dotted(label.task, waiting > 0 && `${counted(waiting, "request")} waiting`, ["seen ", when(last_seen)]));
}

/** @param {Device} device */
export function overviewPage(device) {
  const [problems, tiles, agents, lists] = [h("div"), h("div", "tiles"), h("div"), h("div")];
  const options = PERIODS.map(([label, hours]) => h("option", { value: String(hours), selected: hours === 24 }, label));
  const period = h("select", { ariaLabel: "Period", onchange: () => Promise.all([load(), loadEarlier()]).catch(report) }, options);
  const [away, earlier, unsigned] = [h("div"), h("div"), unsignedList(device)];
  let waiting = 0;

  /** @param {AgentView} agent */
  function agentRow(agent) {
    const { host, task, worktree, last_seen, frozen, confinement } = agent;
    const title = [agentLink(agent), " ", h("strong", "", host), " in ", place(worktree)];
    return row(title, [frozen && h("span", "tag cold", "Frozen"), ...dotted(task, confinement, ["seen ", when(last_seen)])], freezeButton(device, agent));
  }

  const drawAway = redrawn(away, (/** @type {State["away"]} */ since) => [
    since && notice("cold", "You are away", "Gated calls are parked at once", since.until !== null && [", until ", when(since.until)], ". The switch is above the inbox."),
  ]);
  const drawEarlier = redrawn(earlier, (/** @type {[Story, Label][]} */ list) => [group("Earlier agents", list.map(earlierRow))]);
  const drawProblems = redrawn(problems, (/** @type {string[]} */ list) => list.map((problem) => h("p", "notice warn", icon("warn"), h("span", "", quoted(problem)))));
  const drawAgents = redrawn(agents, (/** @type {AgentView[]} */ list) => [group("Live agents", list.map(agentRow), "No agent is running.")]);
  const drawTiles = redrawn(tiles, (/** @type {[number, Overview]} */ [count, { refused, ungranted, put_back, approved, denied, passes }]) => [
    h("a", { className: "tile", href: "#inbox" }, figure(count, "waiting", "warn")),
    h("p", "tile", figure(refused.count, "refused", "bad")),
    h("p", "tile", figure(ungranted.count, "changed without a grant", "warn")),
    h("p", "tile", figure(put_back.count, "put back", "bad")),
    h("p", "counts", h("span", "", figure(approved.count, " approved", "good")), h("span", "", figure(denied.count, " denied", "bad")), h("span", "", figure(passes, passes === 1 ? " routine call passed" : " routine calls passed", ""))),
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
  }

  async function loadEarlier() {
    /** @type {Summary} */
    const { stories } = await get("summary", { since: String(Math.round(now() - Number(period.value) * 3_600_000)) });
    const ended = stories.filter(({ agent, live }) => agent && !live).slice(0, EARLIER);
    drawEarlier(await Promise.all(ended.map(async (story) => /** @type {[Story, Label]} */ ([story, await get("agents/label", { session: story.agent?.session ?? "" })]))));
  }

  return {
    element: h("section", "", h("div", "title", h("h1", "", "Overview"), period), problems, away, tiles, unsigned.element, agents, earlier, lists),
    enter: () => Promise.all([unsigned.load(), loadEarlier()]),
    /** @param {State} state */
    show(state) {
      waiting = state.requests.length;
      drawProblems(state.problems);
      drawAway(state.away);
      drawAgents(state.agents);
      return load();
    },
  };
}
