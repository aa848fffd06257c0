// The sheet in which a batch ends. Scrolling past a card shows nothing about having read it, so each request needs a
// tick of its own, on its card or here, and nothing that is folded or masked can be ticked.

/** @import { Card } from "./card.js" */
/** @import { Inbox } from "./inbox.js" */
import { Refusal } from "./api.js";
import { fill, h, icon, sheet } from "./dom.js";
import { Facts, gist, who } from "./facts.js";
import { sign } from "./passkey.js";
import { prepareSoon, signingChoice } from "./signing.js";
import { approving, hold } from "./taps.js";
import { counted } from "./words.js";

class Item {
  /** @param {Card} card @param {() => void} onChange */
  constructor(card, onChange) {
    const wasRead = card.picked && !card.facts.concealed;
    this.card = card;
    const mark = (/** @type {{id: string}} */ hunk) => card.unticked.has(hunk.id) && h("span", "tag bad", "Left out");
    this.facts = wasRead ? null : new Facts(card.view, { onOpen: onChange, mark });
    this.box = h("input", { type: "checkbox", checked: wasRead, onchange: onChange });
    this.effect = h("p", "effect");
    const heading = approving(h("label", "tickable", this.box, h("strong", "", card.title)));
    this.element = h("li", "", heading, who(card.view, { plain: true }), this.facts?.element ?? gist(card.view, card.ticked()), this.effect);
  }

  /** Why it cannot be ticked, if it cannot. */
  get obstacle() {
    const { card, facts } = this;
    if (!card.open) return `Left out: ${card.receipt ? `${card.receipt.verdict.toLowerCase()}. ${card.receipt.progress}` : "it is no longer open."}`;
    if (!card.hasYes) return "None of its hunks is ticked.";
    return card.facts.concealed && facts?.concealed ? `To tick it, first ${facts.concealed === "masked" ? "reveal what is masked" : "open what is folded"}.` : null;
  }

  draw() {
    const { obstacle } = this;
    this.box.disabled = obstacle !== null;
    this.box.checked &&= obstacle === null;
    this.effect.className = obstacle ? "effect warn" : "effect";
    fill(this.effect, obstacle ?? this.card.consequence());
  }
}

/** @param {Card[]} cards */
function label(cards) {
  const kept = cards.filter((card) => card.isChange).length;
  if (kept === 0) return `Approve ${cards.length}`;
  return kept === cards.length ? `Keep ${kept}` : `Approve ${cards.length - kept} and keep ${kept}`;
}

/**
 * Runs an answer to several cards. If it fails because some are no longer open, says which in the person's terms.
 * @param {Inbox} inbox @param {Card[]} cards @param {() => Promise<unknown>} answer
 */
export async function answerAll(inbox, cards, answer) {
  try {
    await answer();
  } catch (error) {
    const closed = error instanceof Refusal ? await inbox.pile.closedAmong(cards) : [];
    if (closed.length === 0) throw error;
    const names = closed.map(({ title, view }) => `“${title}”${view.command && ` (${view.command.slice(0, 80)})`}`).join(", ");
    const rest = closed.length < cards.length ? " Press again to answer the rest." : "";
    throw new Error(`Nothing was recorded, because ${names} ${closed.length === 1 ? "is" : "are"} no longer open.${rest}`);
  }
}

/** @param {Inbox} inbox @param {Card[]} cards */
export function reviewBatch(inbox, cards) {
  const items = cards.map((card) => new Item(card, draw));
  const chosen = () => items.filter((item) => item.box.checked && item.card.open).map((item) => item.card);
  const decisions = () => chosen().map((card) => card.acceptance());
  const action = () => answerAll(inbox, chosen(), () => sign(inbox.device, decisions())).then(() => inbox.select(() => false));
  const tally = h("p", { className: "quiet", role: "status" });
  const content = [
    h("p", { className: "quiet", tabIndex: -1, autofocus: true }, inbox.device.team ? "Each that is ticked takes a touch of your passkey." : "One touch of your passkey signs those that are ticked."),
    h("ol", "consequences", items.map((item) => item.element)),
    tally,
  ];
  const { dialog, buttons } = sheet(`Review ${counted(cards.length, "request")}`, content, [signingChoice("primary", "", inbox.device, decisions, action)]);

  function draw() {
    for (const item of items) item.draw();
    const [signed, open] = [chosen(), cards.filter((card) => card.open)];
    fill(tally, signed.length < open.length && `${counted(open.length - signed.length, "request")} not ticked will stay open.`);
    for (const confirm of buttons) {
      fill(confirm, icon("yes"), label(signed));
      confirm.disabled = signed.length === 0;
    }
    prepareSoon();
  }

  function follow() {
    const losesOne = items.some((item) => item.box.checked && !item.card.open);
    draw();
    if (losesOne) hold(dialog);
  }

  dialog.classList.add("roomy");
  inbox.events.addEventListener("change", follow);
  dialog.addEventListener("close", () => inbox.events.removeEventListener("change", follow));
  draw();
}
