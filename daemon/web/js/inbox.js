// The pile, grouped by project and agent. It is sorted only when the person acts: until then new cards join at the end
// and settled ones stay, so that nothing moves under a finger.

/** @import { CardView, Device, State, Waiting } from "./types.js" */
import { awaySwitch } from "./away.js";
import { reviewBatch } from "./batch.js";
import { Card } from "./card.js";
import { announce, button, fill, h, icon, notice } from "./dom.js";
import { Filters } from "./filters.js";
import { agentLink } from "./labels.js";
import { grouped, groupOf, Pile, ROOM } from "./pile.js";
import { askToRefuse } from "./refusal.js";
import { redrawn } from "./rows.js";
import { hold } from "./taps.js";
import { counted, place, quoted } from "./words.js";

/** @typedef {{failures: string[], loading: number, filtered: number, beyond: number}} Unshown */

export class Inbox {
  /** @type {State | undefined} */
  state;
  /** Says "change" whenever a card has come, been settled or been opened again. */
  events = new EventTarget();
  /** The group of the last card in the list. */
  lastGroup = "";

  pile = new Pile({ add: (view, request) => this.add(view, request), wants: (request) => this.filters.admits(request), redraw: () => this.redraw() });
  filters = new Filters(() => this.refilter());
  away = awaySwitch();
  alarm = h("div", { role: "alert" });
  list = h("div", "cards");
  rest = h("div", { className: "unshown", role: "status" });
  empty = h("div", { className: "empty", hidden: true }, icon("yes"), h("h2", "", "Nothing waits for you"), h("p", "", "Requests appear here as they are made. ", h("a", { href: "#overview" }, "See what has happened")));
  unknown = h("div", "empty unknown", icon("warn"), h("h2", "", "The daemon cannot be reached"), h("p", "", "Requests may be waiting. This page keeps trying."));
  selectAll = button("link", "Select all", () => this.select(() => true));
  clear = button("link tidy", "", () => this.sweep());
  review = button("primary", "", () => reviewBatch(this, this.selected()));
  batch = h(
    "div",
    { className: "batch", role: "group", ariaLabel: "Selected requests", hidden: true },
    button("square", icon("no"), () => this.select(() => false), "Select none"),
    button("refuse", "Deny", () => askToRefuse(this, this.selected())),
    this.review,
  );
  title = h("div", "title", h("h1", "", "Inbox"), this.clear, this.selectAll);
  element = h("section", "", this.title, this.alarm, h("div", "tools", this.filters.element, this.away.element), this.list, this.rest, this.empty, this.unknown, this.batch);

  drawRest = redrawn(this.rest, (/** @type {Unshown} */ unshown) => unshownView(unshown, () => this.showOnly()));
  drawAlarm = redrawn(this.alarm, (/** @type {string | null} */ why) => [why && notice("bad", "Nothing can be approved", quoted(why))]);

  /** @param {Device} device */
  constructor(device) {
    this.device = device;
    this.redraw();
  }

  /** In the order in which they are shown. */
  get cards() {
    const ids = [...this.list.querySelectorAll("article")].map((article) => article.dataset.request ?? "");
    return ids.flatMap((id) => this.pile.cards.get(id) ?? []);
  }

  /** @param {State} state */
  update(state) {
    if (state.requests.length !== (this.state?.requests.length ?? 0)) announce(`${counted(state.requests.length, "request")} waiting`);
    this.state = state;
    this.filters.update(state.requests);
    this.away.update(state);
    this.drawAlarm(state.halted);
    this.pile.update(state);
  }

  /** @param {CardView} view @param {Waiting} [request] Absent for one that was settled before it was loaded. */
  add(view, request) {
    const card = new Card(view, request, this);
    if (this.admits(card)) this.append(card);
    return card;
  }

  /** @param {Card} card */
  admits({ request, view }) {
    return !request || this.filters.admits(request, view);
  }

  /** @param {Card} card */
  append(card) {
    const group = groupOf(card);
    if (group !== this.lastGroup) this.list.append(this.heading(card));
    this.lastGroup = group;
    this.list.append(card.element);
  }

  /** @param {Card} first */
  heading(first) {
    const [agent] = first.askers;
    const select = () => this.select((card) => card.selector.checked || groupOf(card) === groupOf(first));
    const title = h("h2", "", agent ? agentLink(agent) : (first.view.agent ?? "No known agent"), " in ", place(first.worktree));
    return h("div", "pile-heading", title, button("link", "Select", select, `Select all of ${title.textContent}`));
  }

  arrange() {
    const focused = this.current();
    const cards = [...this.pile.cards.values()];
    for (const card of cards) if (!this.admits(card)) card.select(false);
    this.lastGroup = "";
    fill(this.list);
    for (const card of grouped(cards.filter((card) => this.admits(card)))) this.append(card);
    focused?.element.focus({ preventScroll: true });
    this.redraw();
  }

  refilter() {
    this.arrange();
    hold(this.list);
    this.pile.catchUp();
  }

  /** @param {string} [agent] An agent's name. Without one, every card is shown. */
  showOnly(agent) {
    this.filters.reset(agent);
    this.refilter();
  }

  sweep() {
    for (const [id, card] of this.pile.cards) if (!card.open) this.pile.cards.delete(id);
    this.arrange();
  }

  /** Goes to the card that a link names. @param {string} id */
  async goTo(id) {
    const card = await this.pile.find(id);
    if (!card.element.isConnected) this.showOnly();
    this.redraw();
    focus(card);
  }

  selected() {
    return this.cards.filter((card) => card.open && card.selector.checked);
  }

  /** @param {(card: Card) => boolean} wanted */
  select(wanted) {
    for (const card of this.cards) card.select(wanted(card));
    this.redraw();
  }

  /** The waiting requests that have no card on the page, by cause. @returns {Unshown} */
  unshown() {
    const { requests = [], cards, failures, loading } = this.pile;
    const absent = requests.filter(({ id }) => !cards.get(id)?.element.parentNode);
    const wanted = absent.filter((request) => !cards.has(request.id) && this.filters.admits(request));
    const failed = wanted.flatMap(({ id }) => failures.get(id) ?? []);
    const coming = wanted.filter(({ id }) => loading.has(id) && !failures.has(id)).length;
    return { failures: failed, loading: coming, filtered: absent.length - wanted.length, beyond: wanted.length - failed.length - coming };
  }

  redraw() {
    // A further module's filter may come to admit a card when its request changes.
    for (const card of this.pile.cards.values()) if (card.open && !card.element.parentNode && this.admits(card)) this.append(card);
    const [{ cards }, count] = [this, this.selected().length];
    this.batch.hidden = count === 0;
    fill(this.review, `Review ${count} selected`);
    const hasSettled = cards.some((card) => !card.open);
    const isScattered = this.list.querySelectorAll(".pile-heading").length > new Set(cards.map(groupOf)).size;
    fill(this.clear, hasSettled ? "Clear settled" : "Regroup");
    this.clear.disabled = !hasSettled && !isScattered;
    this.selectAll.disabled = cards.filter((card) => card.open).length < 2;
    this.empty.hidden = cards.length > 0 || this.pile.requests?.length !== 0 || Boolean(this.state?.halted);
    this.drawRest(this.unshown());
    this.events.dispatchEvent(new Event("change"));
  }

  /** The card that holds the keyboard's focus. */
  current() {
    return this.cards.find((card) => card.element.contains(document.activeElement));
  }

  /** @param {1 | -1} direction */
  step(direction) {
    const current = this.current();
    const cards = this.cards.filter((card) => card.open || card === current);
    const next = cards[current ? cards.indexOf(current) + direction : 0];
    if (next) focus(next);
  }
}

/** @param {Unshown} unshown @param {() => void} showAll */
function unshownView({ failures, loading, filtered, beyond }, showAll) {
  return [
    failures.length > 0 && notice("warn", `${counted(failures.length, "waiting request")} cannot be shown`, `${failures[0]} This page keeps trying.`),
    loading > 0 && h("p", "footnote", `Loading ${counted(loading, "request")}…`),
    beyond > 0 && h("p", "footnote", `${beyond.toLocaleString("en")} more will follow as the first ${ROOM} are settled.`),
    filtered > 0 && h("p", "footnote", `The filter hides ${counted(filtered, "waiting request")}. `, button("link", "Show all", showAll)),
  ];
}

/** @param {Card} card */
function focus({ element }) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "start" });
}
