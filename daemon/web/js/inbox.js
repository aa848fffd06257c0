// The cards, oldest first. New ones join at the end, and settled ones stay until the person clears them or leaves.

/** @import { CardView, Decision, Device, State } from "./types.js" */
import { get, post } from "./api.js";
import { Card } from "./card.js";
import { announce, button, fill, h, icon, report, sheet } from "./dom.js";
import { sign } from "./passkey.js";
import { counted } from "./words.js";

/** The most open cards on the page. The others follow as these are settled. */
const ROOM = 200;

export class Inbox {
  /** @type {Map<string, Card>} */
  cards = new Map();
  /** @type {State | undefined} */
  state;
  /** Changes to the list, one after another. @type {Promise<unknown>} */
  work = Promise.resolve();
  grantLifetime = 0;

  list = h("div", "cards");
  beyond = h("p", "footnote");
  empty = h("div", { className: "empty", hidden: true }, icon("yes"), h("h2", "", "Nothing waits for you"), h("p", "", "Requests appear here as they are made. ", h("a", { href: "#overview" }, "See what has happened")));
  unknown = h("div", "empty unknown", icon("warn"), h("h2", "", "The daemon cannot be reached"), h("p", "", "Requests may be waiting. This page keeps trying."));
  selectSeen = button("link", "Select all seen", () => this.select((card) => card.seen));
  clear = button("link", "Clear settled", () => this.sweep());
  approveSelected = button("primary", "", () => this.sign(this.selected().map((card) => card.acceptance())));
  batch = h(
    "div",
    { className: "batch", role: "group", ariaLabel: "Selected requests", hidden: true },
    button("square", icon("no"), () => this.select(() => false), "Select none"),
    button("refuse", "Deny", () => this.askToRefuse(this.selected())),
    this.approveSelected,
  );
  element = h("section", "", h("div", "title", h("h1", "", "Inbox"), this.clear, this.selectSeen), this.list, this.beyond, this.empty, this.unknown, this.batch);
  sightings = new IntersectionObserver((entries) => {
    const inView = new Set(entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target));
    for (const card of this.cards.values()) card.seen ||= inView.has(card.footer) && !card.facts.folded;
  });

  /** @param {Device} device */
  constructor(device) {
    this.device = device;
    this.drawBatch();
  }

  /** @param {() => Promise<void>} change */
  enqueue(change) {
    this.work = this.work.then(change).catch(report);
  }

  /** @param {State} state */
  update(state) {
    this.state = state;
    this.grantLifetime = state.grant_lifetime_ms;
    this.enqueue(async () => {
      if (state === this.state) await this.catchUp(state);
    });
  }

  /** @param {State} state */
  async catchUp({ requests }) {
    const fresh = requests.slice(0, ROOM).filter(({ id }) => !this.cards.has(id));
    fill(this.beyond, requests.length > ROOM && `${(requests.length - ROOM).toLocaleString("en")} more will follow as these are settled.`);
    const views = await Promise.allSettled(fresh.map(({ seq }) => get(`records/${seq}`)));
    for (const view of views) {
      if (view.status === "fulfilled") this.add(view.value);
      else report(view.reason);
    }
    if (fresh.length > 0) announce(`${counted(requests.length, "request")} waiting`);
    const waiting = new Map(requests.map((request) => [request.id, request]));
    for (const [id, card] of this.cards) {
      const request = waiting.get(id);
      if (request) (card.open ? card : await this.reopen(card)).update(request);
      else if (card.open) card.close();
    }
    this.drawBatch();
    const unsure = [...this.cards.values()].filter((card) => !card.open && !card.final);
    await Promise.all(unsure.map((card) => this.fetchReceipt(card)));
  }

  /** @param {Card} card */
  async fetchReceipt(card) {
    card.showReceipt(await get(`requests/${card.view.id}/receipt`));
  }

  /** @param {CardView} view */
  add(view) {
    const card = new Card(view, this);
    this.cards.set(view.id, card);
    this.list.append(card.element);
    this.sightings.observe(card.footer);
    return card;
  }

  /** An answer that could not be carried out leaves its request open. @param {Card} settled */
  async reopen(settled) {
    const card = this.add(await get(`records/${settled.view.seq}`));
    this.sightings.unobserve(settled.footer);
    settled.element.replaceWith(card.element);
    return card;
  }

  /** Goes to the card that a link names, even one that was settled meanwhile. @param {string} id */
  goTo(id) {
    this.enqueue(async () => {
      let card = this.cards.get(id);
      if (!card) {
        card = this.add(await get(`requests/${id}`));
        if (this.state) await this.catchUp(this.state);
      }
      focus(card);
    });
  }

  sweep() {
    for (const [id, card] of this.cards) {
      if (card.open) continue;
      this.sightings.unobserve(card.footer);
      card.element.remove();
      this.cards.delete(id);
    }
    this.drawBatch();
  }

  selected() {
    return [...this.cards.values()].filter((card) => card.ready && card.selector.checked);
  }

  /** @param {(card: Card) => boolean} wanted */
  select(wanted) {
    for (const card of this.cards.values()) card.selector.checked = card.ready && wanted(card);
    this.drawBatch();
  }

  drawBatch() {
    const cards = [...this.cards.values()];
    const count = this.selected().length;
    this.batch.hidden = count === 0;
    fill(this.approveSelected, icon("yes"), `Approve ${count} selected`);
    this.clear.disabled = cards.every((card) => card.open);
    this.selectSeen.disabled = cards.filter((card) => card.ready).length < 2;
    this.empty.hidden = cards.length > 0 || !this.state;
  }

  /** @param {Decision[]} decisions */
  sign(decisions) {
    return sign(this.device, decisions);
  }

  /** @param {Card[]} cards */
  askToRefuse(cards) {
    const only = cards.length === 1 ? cards[0] : undefined;
    const note = h("input", { type: "text", maxLength: 500, autocomplete: "off", enterKeyHint: "send", placeholder: "What should it do instead?" });
    const chain = only && !only.isChange && only.view.parts.length > 1 ? only.view.parts : [];
    const boxes = chain.map(() => h("input", { type: "checkbox" }));
    const parts = chain.map(({ text }, index) => h("label", "tickable", boxes[index], h("code", "", text)));
    const label = only?.no.textContent ?? "Deny";
    const action = () => this.refuse(cards, note.value.trim() || null, boxes.flatMap((box, index) => (box.checked ? [index] : [])));
    sheet(
      only?.isChange ? "Do without this change" : `Deny ${only ? "this request" : counted(cards.length, "request")}`,
      [
        // Focus starts here on a touch screen, so that no keyboard covers the buttons.
        h("p", { className: "quiet", tabIndex: -1, autofocus: matchMedia("(pointer: coarse)").matches }, refusalEffect(only)),
        h("label", "field", "Note for the agent (optional)", note),
        parts.length > 0 && h("fieldset", "", h("legend", "", "Tell it which parts you reject (optional)"), parts),
      ],
      [{ label, className: "danger", action }],
    );
    if (matchMedia("(pointer: fine)").matches) note.focus();
  }

  /**
   * A plain no needs no passkey. Restoring changes files and naming parts is a signed claim, so those do.
   * @param {Card[]} cards @param {string | null} note @param {number[]} parts
   */
  async refuse(cards, note, parts) {
    const open = cards.filter((card) => card.open);
    if (open.length === 0) throw new Error("It has been settled meanwhile. Its card says how.");
    if (parts.length === 0 && !open.some((card) => card.isChange)) {
      return post("deny", { requests: open.map((card) => card.view.id), note });
    }
    return this.sign(open.map(({ isChange, view: { id: request } }) => (isChange ? { decision: "restore", request, note } : { decision: "deny", request, note, parts })));
  }

  /** The card that holds the keyboard's focus. */
  current() {
    return [...this.cards.values()].find((card) => card.element.contains(document.activeElement));
  }

  /** @param {1 | -1} direction */
  step(direction) {
    const current = this.current();
    const cards = [...this.cards.values()].filter((card) => card.open || card === current);
    const next = cards[current ? cards.indexOf(current) + direction : 0];
    if (next) focus(next);
  }
}

/** @param {Card | undefined} card */
function refusalEffect(card) {
  if (card?.view.topic === "breach") return "The file stays as it was put back. The change remains in approvald's saved work.";
  if (card?.view.topic === "unattributed") return "The file goes back to what it was. What it holds now is saved first.";
  return "Nothing runs, and the agent is told.";
}

/** @param {Card} card */
function focus({ element }) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "start" });
}
