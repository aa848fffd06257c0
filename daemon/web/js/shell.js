// The frame around the pages: the status bar, the freeze button and the tabs.

/** @import { Card } from "./card.js" */
/** @import { Shortcut } from "./keys.js" */
/** @import { Device, State } from "./types.js" */
import { accessPage } from "./access.js";
import { agentPage } from "./agent.js";
import { post } from "./api.js";
import { button, byId, explain, fill, h, icon, notice, report, sheet } from "./dom.js";
import { historyPage } from "./history.js";
import { Inbox } from "./inbox.js";
import { bindKeys } from "./keys.js";
import { sessionIn } from "./labels.js";
import { follow } from "./live.js";
import { overviewPage } from "./overview.js";
import { withdrawSettled } from "./push.js";
import { savedPage } from "./saved.js";
import { signingButton } from "./signing.js";
import { addTeam, hubAccessPage } from "./team.js";
import { counted, refreshTimes, sentence, setClock, setHome } from "./words.js";

/**
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {() => Promise<unknown>} [enter] Runs when the page is opened.
 * @property {(state: State) => Promise<unknown>} [show] Runs then too, and whenever the state changes while it is open.
 */

/** @param {Inbox} inbox @param {string[]} tabs @param {HTMLInputElement} search @returns {Shortcut[]} */
function shortcuts(inbox, tabs, search) {
  /** @param {(card: Card) => unknown} action */
  const onCard = (action) => () => {
    const card = inbox.current();
    if (card?.open) action(card);
  };
  const find = () => {
    location.hash = "history";
    setTimeout(() => search.focus(), 50);
  };
  return [
    ["j", "Next card", () => inbox.step(1)],
    ["k", "Previous card", () => inbox.step(-1)],
    ["a", "Approve or keep; a folded card opens first", onCard((card) => (card.facts.folded ? card.opener : card.yes).click())],
    ["d", "Deny or restore", onCard((card) => card.no.click())],
    ["m", "More choices", onCard((card) => card.more?.click())],
    ["x", "Select the card", onCard((card) => card.selector.click())],
    ["A", "Review the selected cards", () => !inbox.element.hidden && !inbox.batch.hidden && inbox.review.click()],
    ["c", "Clear settled cards", () => inbox.sweep()],
    ["/", "Search the history", find],
    ...tabs.map((tab, index) => /** @type {Shortcut} */ ([String(index + 1), sentence(tab), () => (location.hash = tab)])),
  ];
}

/** @param {Device} device */
export function openShell(device) {
  setHome(device.home);
  addTeam(device);
  const inbox = new Inbox(device);
  const isHub = Boolean(device.team);
  const offered = isHub ? { inbox, access: hubAccessPage(device) } : null;
  const history = historyPage();
  /** @type {Map<string, Page>} */
  const pages = new Map(Object.entries(offered ?? { inbox, overview: overviewPage(device), history, saved: savedPage(device), access: accessPage(device) }));
  const agent = agentPage(device, (name) => {
    inbox.showOnly(name);
    location.hash = "inbox";
  });
  /** @type {Page} */
  let page = inbox;
  /** @type {State | undefined} */
  let state;
  let isLost = false;
  /** @type {Promise<unknown>} */
  let shown = Promise.resolve();

  const badge = h("span", { className: "badge", hidden: true });
  const tabs = new Map([...pages].map(([name, page]) => [page, h("a", { href: `#${name}` }, icon(name), sentence(name), name === "inbox" && badge)]));
  const status = h("a", { className: "status", href: "#overview", ariaLive: "polite" }, "Connecting…");
  const freeze = button("freeze", [icon("freeze"), h("span", "", "Freeze")], askToFreeze, "Freeze");
  const thaw = signingButton("freeze", [icon("thaw"), h("span", "", "Thaw")], device, () => [{ decision: "thaw", session: null }], "Thaw");
  const trouble = h("div", { className: "trouble", role: "alert" });
  const help = bindKeys(shortcuts(inbox, [...pages.keys()], history.search));
  [freeze.hidden, thaw.hidden, inbox.away.element.hidden] = [isHub, true, isHub];
  fill(
    byId("app"),
    h("header", "bar", h("span", "brand", h("img", { src: "/icon.svg", alt: "", width: 26, height: 26 }), h("span", "", "approvald")), status, freeze, thaw),
    h("nav", { ariaLabel: "Pages" }, [...tabs.values()], button("link shortcuts", [h("kbd", "", "?"), "Keyboard"], help)),
    h("main", "", trouble, [...pages.values(), agent].map(({ element }) => element)),
  );

  /** A page that could not be brought up to date says so until it has been. @param {Promise<unknown>} loading */
  async function attend(loading) {
    const loaded = page;
    const failure = await loading.then(() => null, explain);
    if (page === loaded) fill(trouble, failure && notice("warn", "This page may be out of date", failure, " ", button("link", "Try again", route)));
  }

  function route() {
    const name = location.hash.slice(1);
    const next = isHub || sessionIn(name) === null ? (pages.get(name) ?? inbox) : agent;
    if (next !== page) {
      inbox.sweep();
      fill(trouble);
      scrollTo(0, 0);
    }
    page = next;
    for (const other of [...pages.values(), agent]) other.element.hidden = other !== page;
    for (const [other, tab] of tabs) tab.ariaCurrent = other === page ? "page" : null;
    attend(Promise.all([page.enter?.(), state && page.show?.(state)]));
    if (state && /^[0-9a-f]{64}$/.test(name)) inbox.goTo(name).catch(report);
  }

  /** "Live" only if the page knows all that waits, and the daemon can act on it. @returns {[tone: string, text: string, page: string]} */
  function condition() {
    const unloaded = inbox.unshown().failures.length;
    if (isLost) return ["bad", "Offline", "inbox"];
    if (!state) return ["", "Connecting…", "inbox"];
    if (state.halted) return ["bad", "Log unsound", "history"];
    if (unloaded > 0) return ["warn", `${unloaded} not shown`, "inbox"];
    if (state.frozen) return ["cold", "Frozen", "overview"];
    if (state.problems.length > 0) return ["warn", counted(state.problems.length, "problem"), "overview"];
    return state.away ? ["cold", "Away", "overview"] : ["good", "Live", "overview"];
  }

  function drawStatus() {
    const [tone, text, target] = condition();
    Object.assign(status, { className: `status ${tone}`, href: `#${target}` });
    document.body.classList.toggle("offline", isLost);
    if (status.textContent !== text) fill(status, h("span", "", text));
  }

  /** @param {State} next */
  function onState(next) {
    const [isFirst, count] = [!state, next.requests.length];
    [state, isLost] = [next, false];
    setClock(next.now);
    inbox.update(next);
    [freeze.hidden, thaw.hidden] = [next.frozen || isHub, !next.frozen];
    fill(badge, String(count));
    badge.hidden = count === 0;
    document.title = count > 0 ? `(${count}) approvald` : "approvald";
    // Some browsers allow a badge only to an installed app, and the title already has the count.
    navigator.setAppBadge?.(count).catch(() => undefined);
    withdrawSettled(next.requests).catch(() => undefined);
    if (isFirst) return route();
    // A state that has been overtaken by its turn is skipped, so slow answers never pile up.
    shown = shown.then(() => (next === state && page.show ? attend(page.show(next)) : undefined));
  }

  function onLost() {
    isLost = true;
    drawStatus();
  }

  addEventListener("hashchange", route);
  inbox.events.addEventListener("change", drawStatus);
  setInterval(refreshTimes, 20_000);
  route();
  follow(onState, onLost);
}

function askToFreeze() {
  const effect = h("p", "quiet", "Their tool calls are refused until you thaw them with your passkey. A command that is already running goes on.");
  sheet("Freeze every agent?", [effect], [{ label: "Freeze", className: "danger", action: () => post("freeze", { session: null }) }]);
}
