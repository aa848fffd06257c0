// One agent session's story, in order. It is what `approvald summary` tells, with the means to act on it.

/** @import { AgentView, Device, Happening, Label, State, Story, Summary } from "./types.js" */
import { get, post } from "./api.js";
import { button, fill, h, report } from "./dom.js";
import { resumeView } from "./facts.js";
import { agentTag, sessionIn } from "./labels.js";
import { dotted, group, openingRow, redrawn, row } from "./rows.js";
import { reviewSaved } from "./saved.js";
import { signingButton } from "./signing.js";
import { counted, now, place, quoted, when } from "./words.js";

/** @type {[string, number][]} */
const PERIODS = [["Last 24 hours", 1], ["Last 7 days", 7], ["Last 30 days", 30]];

/** @type {Record<Happening["kind"], [word: string, tone: string]>} */
const KINDS = {
  waits: ["Waits", "warn"],
  ran: ["Ran", "good"],
  approved: ["Approved", "good"],
  denied: ["Denied", "bad"],
  refused: ["Refused", "bad"],
  changed: ["Changed", ""],
  saved: ["Saved", "cold"],
  closed: ["Closed", ""],
};

/** The most programs, and the most files, that the routine calls are told by. */
const NAMED = 8;

/** @typedef {{label: Label, story?: Story, live?: AgentView}} Subject */

/** @param {Device} device @param {AgentView} agent */
export function freezeButton(device, { session, name, frozen }) {
  if (frozen) return signingButton("", "Thaw", device, () => [{ decision: "thaw", session }], `Thaw ${name}`);
  return button("", "Freeze", () => post("freeze", { session }), `Freeze ${name}`);
}

/** @param {string[]} names */
function listed(names) {
  return names.slice(0, NAMED).join(", ") + (names.length > NAMED ? ` and ${names.length - NAMED} more` : "");
}

/** @param {Story["routine"]} routine */
function routineRows({ commands, edits, others, programs, files }) {
  return [
    commands > 0 && row(counted(commands, "command"), listed(programs.map(([name, runs]) => (runs > 1 ? `${name} ×${runs}` : name)))),
    edits > 0 && row(counted(edits, "edit"), listed(files)),
    others > 0 && row(counted(others, "other call"), "Reading, searching and the like."),
  ].filter((line) => line !== false);
}

/** @param {Subject} subject */
function introduction({ label, story, live }) {
  const known = live ?? story;
  const presence = live?.frozen ? "Frozen" : live ? "Running" : story?.resume ? "Exited" : "Not heard from lately";
  return [
    h("p", "who", dotted(known && [h("strong", "", known.host), " in ", place(known.worktree)], h("span", live?.frozen ? "tag cold" : "", presence), live?.confinement)),
    label.task && h("p", "task", label.task),
    story?.resume && resumeView(story.resume),
  ];
}

/** @param {Device} device @param {(name: string) => void} showCards Leads to the agent's cards. */
export function agentPage(device, showCards) {
  const [name, about, actions, lists] = [h("h1"), h("div", "about"), h("div", "agent-actions"), h("div")];
  const period = h("select", { ariaLabel: "Period of the story", onchange: () => load().catch(report) }, PERIODS.map(([label, days]) => h("option", { value: String(days) }, label)));
  const session = () => sessionIn(location.hash.slice(1)) ?? "";
  const since = () => Math.round(now() - Number(period.value) * 86_400_000);
  /** @type {State | undefined} */
  let state;

  /** @param {Happening} happening */
  function happeningRow({ time, kind, what, how, request, record, saved }) {
    const [word, tone] = KINDS[kind];
    const line = h("div", "grow", h("p", "", h("span", `tag ${tone}`, word), h("span", "what", what)), h("p", "quiet", dotted(when(time), quoted(how))));
    if (saved) return h("li", "row", line, button("", "Compare…", () => reviewSaved(device, "Put this back?", { type: "entry", entry: saved }, load), `Compare ${what}`));
    if (kind === "waits") return h("li", "row", line, button("", "Answer…", () => (location.hash = request ?? ""), `Answer ${what}`));
    return record === undefined ? h("li", "row", line) : openingRow(line, record, request);
  }

  const drawAbout = redrawn(about, introduction);
  const drawActions = redrawn(actions, (/** @type {{label: Label, live?: AgentView, waiting: number, hasSaves: boolean}} */ { label, live, waiting, hasSaves }) => [
    waiting > 0 && button("primary", `Show ${counted(waiting, "waiting request")}`, () => showCards(label.name)),
    live && freezeButton(device, live),
    hasSaves && button("", "Undo what it destroyed…", () => reviewSaved(device, `Undo what ${label.name} destroyed?`, { type: "session", session: label.session, since: since() }, load)),
  ]);
  const drawLists = redrawn(lists, (/** @type {Partial<Story>} */ { happenings = [], omitted = 0, routine }) => {
    const earlier = omitted > 0 ? [h("li", "row quiet", h("a", { href: "#history" }, `${counted(omitted, "earlier happening")} in the history`))] : [];
    return [group("Its story", [...earlier, ...happenings.map(happeningRow)], "Nothing but routine in this period."), routine && group("Passed without a question", routineRows(routine))];
  });

  async function load() {
    const [wanted, days] = [session(), period.value];
    /** @type {[Label, Summary]} */
    const [label, { stories }] = await Promise.all([get("agents/label", { session: wanted }), get("summary", { since: String(since()) })]);
    if (wanted !== session() || days !== period.value) return;
    const story = stories.find(({ agent }) => agent?.session === wanted);
    // When it was last seen changes all the time, and would redraw what the person is about to press.
    const live = state?.agents.map((agent) => ({ ...agent, last_seen: 0 })).find((agent) => agent.session === wanted);
    const { happenings = [], omitted, routine } = story ?? {};
    fill(name, agentTag(label));
    drawAbout({ label, live, story: story && { ...story, last_seen: 0 } });
    drawActions({ label, live, waiting: happenings.filter(({ kind }) => kind === "waits").length, hasSaves: happenings.some(({ saved }) => saved) });
    drawLists({ happenings, omitted, routine });
    element.classList.remove("loading");
  }

  const element = h("section", "", h("div", "title", name, period), about, actions, lists);
  return {
    element,
    // Another agent's Freeze button must not show under this one's address.
    enter: async () => element.classList.add("loading"),
    /** @param {State} next */
    show(next) {
      state = next;
      return load();
    },
  };
}
