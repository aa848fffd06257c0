// One request in the inbox. Nothing but the person's own press changes its height, so the cards below hold still.

/** @import { CardView, Decision, Delivery, HunkView, Offer, Receipt, Waiting } from "./types.js" */
/** @import { Inbox } from "./inbox.js" */
import { get } from "./api.js";
import { button, fill, h, icon, sheet } from "./dom.js";
import { adviceView, Facts, who } from "./facts.js";
import { counted, now, quoted, sentence, when } from "./words.js";

const TOPICS = { edit: "Edit", command: "Command", prompt: "Agent's prompt", breach: "Put back", unattributed: "Changed without a grant" };

/** @type {Record<Delivery, string>} */
const DELIVERIES = {
  releases: "releases the waiting agent.",
  applies: "writes the change now.",
  retry: "lets it run when the agent retries.",
  stays: "leaves the change in place.",
};

export class Card {
  /** Until it is settled, here or elsewhere. */
  open = true;
  /** Its buttons have been on the screen. */
  seen = false;
  /** Its receipt can no longer change. */
  final = false;
  /** @type {Set<string>} */
  unticked = new Set();
  /** @type {Delivery} */
  delivery = "retry";
  adviceShown = "";

  /** @param {CardView} view @param {Inbox} inbox */
  constructor(view, inbox) {
    this.view = view;
    this.inbox = inbox;
    this.isChange = view.topic === "breach" || view.topic === "unattributed";
    this.verb = this.isChange ? "Keep" : "Approve";
    this.hunks = view.files.flatMap((file) => file.hunks.map((hunk) => hunk.id));
    const title = sentence(view.headline);
    this.facts = new Facts(view, () => this.drawButtons(), this.hunks.length > 1 ? (hunk) => this.tick(hunk) : undefined);
    this.selector = h("input", { type: "checkbox", ariaLabel: `Select: ${title}`, onchange: () => inbox.drawBatch() });
    this.advice = h("details", { className: "advice", hidden: !(inbox.state?.advised && view.command && !this.isChange) });
    this.outlook = h("p", "outlook");
    this.yes = button("primary", "", () => (this.facts.folded ? this.facts.unfold() : this.accept()));
    const refusal = this.isChange ? (view.topic === "breach" ? "Leave restored" : "Restore") : "Deny";
    this.no = button("refuse", refusal, () => inbox.askToRefuse([this]));
    this.more = view.has_offers ? button("square", icon("more"), () => this.offer(), "More choices") : null;
    this.footer = h("footer", "", this.outlook, h("div", "actions", this.no, this.more, this.yes));
    this.element = h(
      "article",
      { className: "card", tabIndex: -1, ariaLabel: title },
      h("header", "", h("span", `topic is-${view.topic}`, TOPICS[view.topic]), h("code", "id", view.id.slice(0, 6)), when(view.time), h("label", "select", this.selector)),
      h("h2", "", title),
      who(view),
      view.failure && h("p", { className: "risk", role: "alert" }, icon("warn"), `The last answer was not carried out: ${view.failure}`),
      this.facts.element,
      this.advice,
      this.footer,
    );
    this.element.dataset.request = view.id;
    fill(this.advice, adviceView(null));
    this.drawButtons();
  }

  /** @param {HunkView} hunk */
  tick({ id }) {
    const box = h("input", { type: "checkbox", checked: !this.unticked.has(id), disabled: !this.open });
    box.onchange = () => {
      this.unticked[box.checked ? "delete" : "add"](id);
      this.drawButtons();
    };
    return box;
  }

  ticked() {
    return this.hunks.filter((id) => !this.unticked.has(id));
  }

  /** Whether all that it would sign has been laid out, and something is left to sign. */
  get ready() {
    return this.open && !this.facts.folded && (this.hunks.length === 0 || this.ticked().length > 0);
  }

  drawButtons() {
    if (!this.open) return;
    const { folded } = this.facts;
    const some = this.unticked.size > 0;
    fill(this.yes, folded ? "Show all first" : [icon("yes"), some ? `${this.verb} ${this.ticked().length} of ${this.hunks.length}` : this.verb]);
    this.yes.className = folded ? "" : "primary";
    this.yes.disabled = !folded && !this.ready;
    if (this.more) this.more.disabled = !this.ready;
    this.selector.disabled = !this.ready;
    this.selector.checked &&= this.ready;
    const partly = some && this.delivery === "releases";
    const effect = partly ? "has the agent redo the ticked hunks." : DELIVERIES[this.delivery];
    this.outlook.className = `outlook ${this.delivery}`;
    fill(this.outlook, `${this.isChange ? "Keeping" : "Approving"} ${effect}`);
    this.inbox.drawBatch();
  }

  /** @param {Waiting} waiting */
  update({ delivery, advice }) {
    if (delivery !== this.delivery) {
      this.delivery = delivery;
      this.drawButtons();
    }
    const shown = JSON.stringify(advice);
    if (shown !== this.adviceShown) {
      this.adviceShown = shown;
      fill(this.advice, adviceView(advice));
    }
  }

  /** @returns {Decision} */
  acceptance() {
    const [request, hunks] = [this.view.id, this.ticked()];
    if (this.isChange) return { decision: "keep", request, hunks };
    return { decision: "approve", request, hunks, until: Math.round(now() + this.inbox.grantLifetime) };
  }

  accept() {
    return this.inbox.sign([this.acceptance()]);
  }

  async offer() {
    /** @type {Offer[]} */
    const offers = await get(`records/${this.view.seq}/offers`);
    const choices = offers.map(({ label, decisions }) => ({
      label: h("span", "", quoted(label)),
      className: "offer",
      action: () => this.inbox.sign([this.acceptance(), ...decisions]),
    }));
    const note = h("p", "quiet", "Each is signed and logged, and can be revoked under Access.");
    sheet("Approve this, and from now on…", [note], choices);
  }

  /** Takes the buttons away, and leaves their space. */
  close() {
    const focused = this.element.contains(document.activeElement);
    this.open = false;
    this.selector.checked = false;
    for (const input of this.element.querySelectorAll("input")) input.disabled = true;
    this.element.classList.add("settled");
    fill(this.footer, h("div", "receipt"));
    if (focused) this.element.focus({ preventScroll: true });
  }

  /** @param {Receipt} receipt */
  showReceipt({ verdict, accepted, by, hunks, progress, final }) {
    if (this.final) return;
    this.final = final;
    if (accepted) this.element.querySelectorAll(".hunk input").forEach((box, index) => Object.assign(box, { checked: hunks.includes(this.hunks[index] ?? "") }));
    const share = accepted && hunks.length < this.hunks.length ? ` ${hunks.length} of ${counted(this.hunks.length, "hunk")}` : "";
    const words = h("div", "", h("strong", "", verdict, share, by && ` by ${by}`), h("p", final ? "" : "pending", progress));
    fill(this.footer, h("div", { className: accepted ? "receipt accepted" : "receipt", role: "status" }, icon(accepted ? "yes" : "no"), words));
  }
}
