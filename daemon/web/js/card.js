// One request in the inbox. It keeps its height when it is settled, so the cards below hold still.

/** @import { CardView, Decision, Delivery, HunkView, Offer, Receipt, Waiting } from "./types.js" */
/** @import { Child } from "./dom.js" */
/** @import { Inbox } from "./inbox.js" */
import { get } from "./api.js";
import { button, fill, h, icon, sheet } from "./dom.js";
import { cardLines } from "./extras.js";
import { adviceView, Facts, resumeView, who } from "./facts.js";
import { agentLink } from "./labels.js";
import { askToRefuse } from "./refusal.js";
import { grantEnd, signingButton, signingChoice } from "./signing.js";
import { hold } from "./taps.js";
import { age, counted, quoted, sentence, when } from "./words.js";

const TOPICS = { edit: "Edit", command: "Command", prompt: "Agent's prompt", breach: "Put back", unattributed: "Changed without a grant", vouch: "Commits" };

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
  /** The person ticked this very card, as against selecting many at once. */
  picked = false;
  /** Its receipt can no longer change. */
  final = false;
  /** @type {Receipt | undefined} */
  receipt;
  /** @type {Set<string>} */
  unticked = new Set();
  /** What has been drawn of `request`. */
  shown = "";

  /** @param {CardView} view @param {Waiting | undefined} request @param {Inbox} inbox */
  constructor(view, request, inbox) {
    this.view = view;
    /** The last that the state said of it. */
    this.request = request;
    this.inbox = inbox;
    this.seq = view.seq;
    this.worktree = view.worktree;
    this.askers = view.label ? [view.label] : [];
    this.isChange = view.topic === "breach" || view.topic === "unattributed";
    this.verb = this.isChange ? "Keep" : "Approve";
    this.refusal = this.isChange ? (view.topic === "breach" ? "Leave restored" : "Restore") : "Deny";
    this.hunks = view.files.flatMap((file) => file.hunks.map((hunk) => hunk.id));
    this.title = sentence(view.headline);
    this.facts = new Facts(view, { onUnfold: () => this.unfolded(), tick: this.hunks.length > 1 ? (hunk) => this.tick(hunk) : undefined });
    this.selector = h("input", { type: "checkbox", ariaLabel: `Select: ${this.title}`, onchange: () => this.pick() });
    this.lines = h("div", "card-lines");
    this.advice = h("details", { className: "advice", hidden: !(inbox.state?.advised && view.command && !this.isChange) });
    this.outlook = h("p", "outlook");
    this.opener = button("main", "Show all first", () => this.facts.unfold());
    this.yes = signingButton("primary main", "", inbox.device, () => (this.ready ? [this.acceptance()] : []));
    this.no = button("refuse", this.refusal, () => askToRefuse(inbox, [this]));
    this.more = view.has_offers ? button("square", icon("more"), () => this.offer(), "More choices") : null;
    this.outcome = h("div", { role: "status" });
    this.element = h(
      "article",
      { className: "card", tabIndex: -1, ariaLabel: this.title },
      h("header", "", h("span", `topic is-${view.topic}`, TOPICS[view.topic]), h("span", "asked", when(view.time), " · ", age(view.time)), h("code", "id", view.id.slice(0, 6)), h("label", "select", this.selector)),
      h("h3", "", this.title),
      who(view),
      this.lines,
      this.facts.element,
      this.advice,
      h("footer", "", h("div", "controls", this.outlook, h("div", "actions", this.no, this.more, this.opener, this.yes)), this.outcome),
    );
    this.element.dataset.request = view.id;
    fill(this.advice, adviceView(null));
    if (request) this.update(request);
    else this.drawButtons();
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

  /** Whether something is left to sign. */
  get hasYes() {
    return this.open && (this.hunks.length === 0 || this.ticked().length > 0);
  }

  /** Whether all that it would sign has been laid out, too. */
  get ready() {
    return this.hasYes && !this.facts.folded;
  }

  pick() {
    this.picked = this.selector.checked;
    this.drawButtons();
    this.inbox.redraw();
  }

  /** Along with others, which shows nothing about whether it was read. @param {boolean} selected */
  select(selected) {
    this.selector.checked = selected && this.open;
    this.picked &&= this.selector.checked;
    this.drawButtons();
  }

  /** The browser would keep the footer in its place, and so skip all that has just been opened. */
  unfolded() {
    const wasFocused = this.element.contains(document.activeElement);
    this.drawButtons();
    if (this.facts.element.getBoundingClientRect().top < 0) this.element.scrollIntoView({ block: "start" });
    if (wasFocused) this.element.focus({ preventScroll: true });
    hold(this.element);
  }

  /** What a yes does, in a sentence. */
  consequence() {
    if (this.view.topic === "vouch") return "Approving has an audit accept these hunks.";
    const delivery = this.request?.delivery ?? this.view.delivery;
    const effect = this.unticked.size > 0 && delivery === "releases" ? "has the agent redo the ticked hunks." : DELIVERIES[delivery];
    return `${this.isChange ? "Keeping" : "Approving"} ${effect}`;
  }

  drawButtons() {
    if (!this.open) return;
    const { folded } = this.facts;
    fill(this.yes, icon("yes"), this.unticked.size > 0 ? `${this.verb} ${this.ticked().length} of ${this.hunks.length}` : this.verb);
    [this.opener.hidden, this.yes.hidden] = [!folded, folded];
    this.yes.disabled = !this.ready;
    if (this.more) this.more.disabled = !this.ready;
    this.selector.disabled = folded && !this.selector.checked;
    this.outlook.className = `outlook ${this.request?.delivery ?? ""}`;
    fill(this.outlook, this.consequence());
  }

  /** @param {Waiting} request */
  update(request) {
    if (!this.open) this.reopen();
    const shown = JSON.stringify(request);
    if (shown === this.shown) return;
    const [isNew, height] = [!this.element.isConnected, this.element.offsetHeight];
    const hasNewAdvice = isNew || JSON.stringify(request.advice) !== JSON.stringify(this.request?.advice);
    [this.request, this.shown] = [request, shown];
    if (hasNewAdvice) fill(this.advice, adviceView(request.advice));
    const failure = request.failure && h("p", { className: "risk failure", role: "alert" }, icon("warn"), `The last answer was not carried out: ${request.failure}`);
    const others = request.askers.length > 1 && h("p", "quiet", "Also asked by", request.askers.slice(1).flatMap((asker) => [" ", agentLink(asker)]));
    const trust = request.awaits_trust && h("p", "quiet", quoted("A rule that would pass this call waits for `approvald trust`."));
    fill(this.lines, others, trust, failure, request.resume && resumeView(request.resume), cardLines.map((line) => line(this.view, request)));
    this.drawButtons();
    if (this.element.offsetHeight !== height) hold(this.inbox.list);
  }

  /** @returns {Decision} */
  acceptance() {
    const [request, hunks] = [this.view.id, this.ticked()];
    if (this.isChange) return { decision: "keep", request, hunks };
    return { decision: "approve", request, hunks, until: grantEnd(this.inbox.state?.grant_lifetime_ms ?? 0) };
  }

  async offer() {
    /** @type {Offer[]} */
    const offers = await get(`records/${this.view.seq}/offers`);
    /** @param {Offer} offer */
    const choice = ({ label, decisions }) => signingChoice("offer", h("span", "", quoted(label)), this.inbox.device, () => [this.acceptance(), ...decisions]);
    const note = h("p", "quiet", "Each is signed and logged, and can be revoked under Access.");
    sheet(`${this.verb} this, and from now on…`, [note], offers.map(choice));
  }

  /** @param {boolean} open */
  setOpen(open) {
    this.open = open;
    this.element.classList.toggle("settled", !open);
    for (const input of this.element.querySelectorAll("input")) input.disabled = !open;
  }

  /** Hides the buttons, and leaves their space. */
  close() {
    const wasFocused = this.element.contains(document.activeElement);
    this.select(false);
    this.setOpen(false);
    this.shown = "";
    this.showOutcome("", "history", "No longer open", h("p", "", "Asking what became of it…"));
    if (wasFocused) this.element.focus({ preventScroll: true });
  }

  /** An answer that could not be carried out leaves its request open. */
  reopen() {
    [this.final, this.receipt] = [false, undefined];
    this.setOpen(true);
    fill(this.outcome);
    this.facts.draw();
    this.drawButtons();
    hold(this.element);
  }

  /** @param {string} className @param {string} symbol @param {string} title @param {Child} detail */
  showOutcome(className, symbol, title, detail) {
    fill(this.outcome, h("div", { className: `receipt ${className}`, tabIndex: 0 }, icon(symbol), h("div", "", h("strong", "", title), detail)));
  }

  /** @param {Receipt} receipt */
  showReceipt(receipt) {
    if (this.open || JSON.stringify(receipt) === JSON.stringify(this.receipt)) return;
    const { verdict, accepted, by, hunks, progress, final, failed } = receipt;
    [this.receipt, this.final] = [receipt, final];
    if (accepted) this.element.querySelectorAll(".hunk input").forEach((box, index) => Object.assign(box, { checked: hunks.includes(this.hunks[index] ?? "") }));
    const share = accepted && hunks.length < this.hunks.length ? ` ${hunks.length} of ${counted(this.hunks.length, "hunk")}` : "";
    const [className, symbol] = failed ? ["failed", "warn"] : accepted ? ["accepted", "yes"] : ["", "no"];
    this.showOutcome(className, symbol, `${verdict}${share}${by && !failed ? ` by ${by}` : ""}`, h("p", final ? "" : "pending", progress));
  }

  /** @param {string} why */
  showUnknown(why) {
    if (!this.open && !this.receipt) this.showOutcome("", "warn", "No longer open", h("p", "", `What became of it is not known. ${why}`));
  }
}
