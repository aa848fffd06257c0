// The frame around the pages: the status bar, the freeze button and the tabs.

/** @import { Card } from "./card.js" */
/** @import { Shortcut } from "./keys.js" */
/** @import { Device, State } from "./types.js" */
import { accessPage } from "./access.js";
import { post } from "./api.js";
import { button, byId, fill, h, icon, report, sheet } from "./dom.js";
import { historyPage } from "./history.js";
import { Inbox } from "./inbox.js";
import { bindKeys } from "./keys.js";
import { follow } from "./live.js";
import { overviewPage } from "./overview.js";
import { sign } from "./passkey.js";
import { savedPage } from "./saved.js";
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
    ["a", "Approve or keep; a folded card opens first", onCard((card) => card.yes.click())],
    ["d", "Deny or restore", onCard((card) => card.no.click())],
    ["m", "More choices", onCard((card) => card.more?.click())],
    ["x", "Select the card", onCard((card) => card.selector.click())],
    ["A", "Approve the selected cards", () => inbox.batch.checkVisibility() && inbox.approveSelected.click()],
    ["c", "Clear settled cards", () => inbox.sweep()],
    ["/", "Search the history", find],
    ...tabs.map((tab, index) => /** @type {Shortcut} */ ([String(index + 1), sentence(tab), () => (location.hash = tab)])),
  ];
}

/** @param {Device} device */
export function openShell(device) {
  setHome(device.home);
  const inbox = new Inbox(device);
  const history = historyPage();
  /** @type {Map<string, Page>} */
  const pages = new Map(Object.entries({ inbox, overview: overviewPage(device), history, access: accessPage(device), saved: savedPage(device) }));
  /** @type {Page} */
  let page = inbox;
  /** @type {State | undefined} */
  let state;
  /** @type {Promise<unknown>} */
  let shown = Promise.resolve();

  const badge = h("span", { className: "badge", hidden: true });
  const tabs = [...pages.keys()].map((name) => h("a", { href: `#${name}` }, icon(name), sentence(name), name === "inbox" && badge));
  const status = h("a", { className: "status", href: "#overview", ariaLive: "polite" }, "Connecting…");
  const freeze = button("freeze", [icon("freeze"), "Freeze"], () => (state?.frozen ? sign(device, [{ decision: "thaw", session: null }]) : askToFreeze()));
  const help = bindKeys(shortcuts(inbox, [...pages.keys()], history.search));
  fill(
    byId("app"),
    h("header", "bar", h("span", "brand", h("img", { src: "/icon.svg", alt: "", width: 26, height: 26 }), "approvald"), status, freeze),
    h("nav", { ariaLabel: "Pages" }, tabs, button("link shortcuts", [h("kbd", "", "?"), "Keyboard"], help)),
    h("main", "", [...pages.values()].map(({ element }) => element)),
  );

  function route() {
    const name = location.hash.slice(1);
    const next = pages.get(name) ?? inbox;
    if (next !== page) {
      inbox.sweep();
      scrollTo(0, 0);
    }
    page = next;
    [...pages.values()].forEach((other, index) => {
      other.element.hidden = other !== page;
      /** @type {HTMLElement} */ (tabs[index]).ariaCurrent = other === page ? "page" : null;
    });
    page.enter?.().catch(report);
    if (!state) return;
    page.show?.(state).catch(report);
    if (/^[0-9a-f]{64}$/.test(name)) inbox.goTo(name);
  }

  /** @param {string} tone @param {string} text */
  function say(tone, text) {
    status.className = `status ${tone}`;
    document.body.classList.toggle("offline", tone === "bad");
    if (status.textContent !== text) fill(status, text);
  }

  /** @param {State} next */
  function onState(next) {
    const previous = state;
    const count = next.requests.length;
    state = next;
    setClock(next.now);
    inbox.update(next);
    if (next.frozen) say("cold", "Frozen");
    else if (next.problems.length > 0) say("warn", counted(next.problems.length, "problem"));
    else say("good", "Live");
    if (next.frozen !== previous?.frozen) fill(freeze, next.frozen ? [icon("thaw"), "Thaw"] : [icon("freeze"), "Freeze"]);
    fill(badge, String(count));
    badge.hidden = count === 0;
    document.title = count > 0 ? `(${count}) approvald` : "approvald";
    // Some browsers allow a badge only to an installed app, and the title already has the count.
    navigator.setAppBadge?.(count).catch(() => undefined);
    if (!previous) return route();
    // A state that has been overtaken by its turn is skipped, so slow answers never pile up.
    shown = shown.then(() => next === state && page.show?.(next)).catch(report);
  }

  addEventListener("hashchange", route);
  setInterval(refreshTimes, 20_000);
  route();
  follow(onState, () => say("bad", "Offline"));
}

function askToFreeze() {
  const effect = h("p", "quiet", "Their tool calls are refused until you thaw them with your passkey. A command that is already running goes on.");
  sheet("Freeze every agent?", [effect], [{ label: "Freeze", className: "danger", action: () => post("freeze", { session: null }) }]);
}
