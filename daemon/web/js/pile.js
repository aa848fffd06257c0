// Keeps the cards in step with the daemon's state. Each is fetched by itself, so one that fails holds up no other.

/** @import { Card } from "./card.js" */
/** @import { CardView, State, Waiting } from "./types.js" */
import { get, lanes, sleep } from "./api.js";
import { explain } from "./dom.js";

/** The most open cards that are fetched at once. The others follow as these are settled. */
export const ROOM = 200;

/** In milliseconds: how long a card waits for the one before it, and how soon a failed fetch is tried again. */
const [ORDER, RETRY] = [1000, 2000];

/** @typedef {{add: (view: CardView, request?: Waiting) => Card, wants: (request: Waiting) => boolean, redraw: () => void}} Table */

/** One agent in one project. @param {Pick<Waiting, "worktree" | "askers">} request */
export function groupOf({ worktree, askers }) {
  return JSON.stringify([worktree, askers[0]?.session]);
}

/**
 * By project, and within that by agent. Whichever has waited longest comes first.
 * @template {Pick<Waiting, "seq" | "worktree" | "askers">} Item @param {Item[]} items
 */
export function grouped(items) {
  const byAge = items.toSorted((one, other) => one.seq - other.seq);
  /** @param {Item[]} some @param {(item: Item) => string} key */
  const gather = (some, key) => [...new Set(some.map(key))].map((value) => some.filter((item) => key(item) === value));
  return gather(byAge, (item) => item.worktree).flatMap((project) => gather(project, groupOf).flat());
}

export class Pile {
  /** @type {Map<string, Card>} */
  cards = new Map();
  /** Undefined until the daemon has been heard from. @type {Waiting[] | undefined} */
  requests;
  /** The requests whose cards are being fetched. @type {Set<string>} */
  loading = new Set();
  /** Why a card could not be fetched, by request. @type {Map<string, string>} */
  failures = new Map();
  /** The cards whose receipts are being fetched, each with whether the state has changed since. @type {Map<Card, boolean>} */
  settling = new Map();
  cardLanes = lanes(3);
  receiptLanes = lanes(2);
  /** The placing of the card that was asked for last. */
  placed = Promise.resolve();
  timer = 0;

  /** @param {Table} table */
  constructor(table) {
    this.table = table;
  }

  /** @param {State} state */
  update({ requests }) {
    this.requests = requests;
    this.catchUp();
  }

  catchUp() {
    if (!this.requests) return;
    const waiting = new Map(this.requests.map((request) => [request.id, request]));
    for (const [id, card] of this.cards) {
      const request = waiting.get(id);
      if (request) card.update(request);
      else this.settle(card);
    }
    for (const id of this.failures.keys()) if (!waiting.has(id)) this.failures.delete(id);
    const wanted = this.requests.filter(this.table.wants).slice(0, ROOM);
    for (const request of grouped(wanted.filter(({ id }) => !this.cards.has(id) && !this.loading.has(id)))) {
      this.placed = this.load(request, this.placed);
    }
    this.table.redraw();
  }

  retrySoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.catchUp(), RETRY);
  }

  /** @param {Waiting} request @param {Promise<void>} previous */
  async load(request, previous) {
    this.loading.add(request.id);
    try {
      const view = await this.cardLanes(() => get(`records/${request.seq}`));
      await Promise.race([previous, sleep(ORDER)]);
      this.add(view, request);
    } catch (error) {
      this.failures.set(request.id, explain(error));
      this.retrySoon();
    }
    this.loading.delete(request.id);
    this.table.redraw();
  }

  /** @param {CardView} view @param {Waiting} [listed] What the state said of it when it was asked for. */
  add(view, listed) {
    const request = this.requests?.find(({ id }) => id === view.id);
    const card = this.cards.get(view.id) ?? this.table.add(view, request ?? listed);
    this.cards.set(view.id, card);
    this.failures.delete(view.id);
    if (!request) this.settle(card);
    return card;
  }

  /** The card of any request, even one that was settled long ago. @param {string} id */
  async find(id) {
    await this.placed;
    return this.cards.get(id) ?? this.add(await get(`requests/${id}`));
  }

  /** Closes a card that the state no longer lists, and brings its receipt up to date. @param {Card} card */
  async settle(card) {
    if (card.open) card.close();
    if (card.final) return;
    const isUnderWay = this.settling.has(card);
    this.settling.set(card, isUnderWay);
    if (isUnderWay) return;
    try {
      card.showReceipt(await this.receiptLanes(() => get(`requests/${card.view.id}/receipt`)));
    } catch (error) {
      card.showUnknown(explain(error));
      this.retrySoon();
    }
    const isBehind = this.settling.get(card);
    this.settling.delete(card);
    if (isBehind && !card.open) this.settle(card);
    this.table.redraw();
  }

  /** Those of `cards` that the daemon no longer has open, asked afresh. @param {Card[]} cards */
  async closedAmong(cards) {
    /** @type {State} */
    const { requests } = await get("state");
    const closed = cards.filter((card) => !requests.some(({ id }) => id === card.view.id));
    await Promise.all(closed.map((card) => this.settle(card)));
    this.table.redraw();
    return closed;
  }
}
