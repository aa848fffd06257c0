// What a card says about a call: who asks, why it was gated, the command and the diff.

/** @import { Child } from "./dom.js" */
/** @import { Advice, CardView, HunkView, PartView } from "./types.js" */
import { get } from "./api.js";
import { diff, lineCount } from "./diff.js";
import { button, fill, h, icon, toast } from "./dom.js";
import { agentLink, agentTag } from "./labels.js";
import { counted, place, quoted } from "./words.js";

/** A card longer than the first number of lines is folded to the second. */
const [LONG, FOLDED] = [40, 16];

/** The paths and refs that are listed under a part before the rest are folded. */
const TARGETS = 4;

/** The characters that count as one line. */
const WIDTH = 80;

/** @param {string} text */
function textLines(text) {
  return text ? text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / WIDTH)), 0) : 0;
}

/** @param {string} text @param {number} lines */
function start(text, lines) {
  const kept = text.slice(0, lines * WIDTH).split("\n", lines).join("\n");
  return kept === text ? text : `${kept}…`;
}

/** Keeps a line from breaking inside an option, where `--force` would read as `-- force`. @param {string} text */
function unbroken(text) {
  return text.split(/(?<!\S)(-\S{1,24})(?!\S)/).map((piece, index) => (index % 2 ? h("span", "option", piece) : piece));
}

/** @param {CardView} card @param {{plain?: boolean}} [options] `plain` leaves out the link to the agent's page. */
export function who({ agent, label, roles, worktree, branch }, { plain = false } = {}) {
  const role = roles.length > 0 && ` as ${roles.join(" and ")}`;
  const tag = label && [plain ? agentTag(label) : agentLink(label), " "];
  return h("p", "who", tag, h("strong", "", agent ?? "No known agent"), role, " in ", place(worktree), branch && [" on ", h("span", "place", branch)]);
}

/** @param {string} command Takes up an agent that has exited. */
export function resumeView(command) {
  const copy = button("link", "Copy", () => navigator.clipboard.writeText(command).then(() => toast("Copied.")), "Copy the command that resumes it");
  return h("div", "resume", h("p", "quiet", "The agent has exited. To resume it:", copy), h("pre", "command", unbroken(command)));
}

/** A reminder of a card: the start of its command, and its files. @param {CardView} card @param {string[]} [ticked] The hunks that count. */
export function gist({ command, topic, files }, ticked) {
  /** @param {CardView["files"][number]} file */
  function fileLine({ path, hunks }) {
    const count = hunks.filter(({ id }) => ticked?.includes(id) ?? true).length;
    return h("li", "", h("code", "", path), h("span", "quiet", ` · ${count < hunks.length ? `${count} of ` : ""}${counted(hunks.length, "hunk")}`));
  }
  const runs = command && (topic === "command" || topic === "prompt");
  return h("div", "facts", runs && h("pre", "command", unbroken(start(command, 4))), files.length > 0 && h("ul", "", files.map(fileLine)));
}

/** Each reason is "what (source)". Where the headline has said the what, the source is enough. @param {CardView} card */
function why({ reasons, headline, level, topic }) {
  const items = reasons.map((reason) => {
    if (reason.startsWith(`${headline} (`)) return `${level} risk, by ${reason.slice(headline.length + 2, -1)}`;
    return (topic === "edit" && reasons.length === 1 && /\((protected `[^`]*`)\)$/.exec(reason)?.[1]) || reason;
  });
  return items.length > 0 && h("div", "fact", h("span", "label", "Why"), h("ul", items.length > 1 ? "reasons" : "", items.map((item) => h("li", "", quoted(item)))));
}

/** @param {string[]} targets */
function targetList(targets) {
  /** @param {string[]} some */
  const list = (some) => h("ul", "targets", some.map((target) => h("li", "", place(target))));
  if (targets.length <= TARGETS + 1) return targets.length > 0 && list(targets);
  const rest = h("details", "", h("summary", "", `and ${(targets.length - TARGETS).toLocaleString("en")} more`, icon("down")), list(targets.slice(TARGETS)));
  return h("div", "", list(targets.slice(0, TARGETS)), rest);
}

/** @param {PartView} part */
function partRow({ text, after, within, risks, targets }) {
  const remarks = [within && h("p", "quiet", `in ${within}`), ...risks.map((risk) => h("p", "risk", icon("warn"), risk)), targetList(targets)];
  return h("li", risks.length ? "part risky" : "part", h("span", "operator", after), h("div", "", h("code", "", unbroken(text)), remarks));
}

/** Whether the parts, read in order, are all that the command says. @param {CardView} card */
function partsSayAll({ parts, command }) {
  const joined = parts.map(({ after, text }) => (after ? `${after} ${text}` : text)).join(" ");
  return parts.every((part) => !part.within) && joined.replaceAll(" ; ", "; ") === command;
}

/** @param {CardView} card @param {boolean} folded */
function command(card, folded) {
  if (!card.command) return [];
  const during = (card.topic === "breach" || card.topic === "unattributed") && "During this call";
  const where = [during, card.tool !== "Bash" && card.tool, card.cwd !== card.worktree && card.cwd && `in ${card.cwd}`].filter(Boolean).join(" ");
  const caption = where && h("p", "caption", where);
  const exact = h("pre", "command", unbroken(folded ? start(card.command, FOLDED) : card.command));
  if (folded) return [caption, exact];
  if (card.parts.length < 2) return [caption, exact, targetList(card.parts[0]?.targets ?? [])];
  // In a long list the harmless parts would bury the others, and the command itself shows them.
  const parts = card.parts.length > FOLDED ? card.parts.filter((part) => part.risks.length > 0) : card.parts;
  const whole = parts === card.parts && partsSayAll(card);
  return [caption, !whole && exact, parts.length > 0 && h("ol", { className: "parts", ariaLabel: "Parts of the command" }, parts.map(partRow))];
}

/**
 * @typedef {object} FactsOptions
 * @property {() => void} [onUnfold]
 * @property {() => void} [onOpen] Runs whenever the person opens or reveals something.
 * @property {(hunk: HunkView) => HTMLInputElement} [tick] Makes each hunk's checkbox.
 * @property {(hunk: HunkView) => Child} [mark] Says what was decided about a hunk.
 */

/** The body of a card. A long one starts folded, and secrets start masked. */
export class Facts {
  element = h("div", "facts");
  revealed = false;
  wasRevealed = false;
  /** Its long lists of targets are open. */
  listed = false;

  /** @param {CardView} card @param {FactsOptions} [options] */
  constructor(card, options = {}) {
    this.card = card;
    this.options = options;
    this.lines = textLines(card.command) + textLines(card.description ?? "") + lineCount(card.files);
    this.folded = this.lines > LONG;
    this.draw();
  }

  /** How some of it has been kept from the person so far, if any has. */
  get concealed() {
    if (this.folded || (!this.listed && this.element.querySelector("details"))) return "folded";
    return this.card.masked && !this.wasRevealed ? "masked" : null;
  }

  unfold() {
    [this.folded, this.listed] = [false, true];
    this.draw();
    this.options.onUnfold?.();
    this.options.onOpen?.();
  }

  async toggleSecrets() {
    this.card = await get(`records/${this.card.seq}`, { reveal: String(!this.revealed) });
    [this.revealed, this.wasRevealed] = [!this.revealed, true];
    this.draw();
    /** @type {HTMLElement | null} */ (this.element.querySelector(".secrets button"))?.focus({ preventScroll: true });
    this.options.onOpen?.();
  }

  noteOpenLists() {
    this.listed ||= !this.element.querySelector("details:not([open])");
    this.options.onOpen?.();
  }

  draw() {
    const { card, folded, revealed } = this;
    const secrets = button("link", [icon("eye"), revealed ? "Mask" : "Reveal"], () => this.toggleSecrets());
    fill(
      this.element,
      card.label?.task && h("div", "fact", h("span", "label", "Task"), h("span", "task", card.label.task)),
      why(card),
      card.description && h("div", "fact", h("span", "label", "Agent says"), h("q", "", folded ? start(card.description, 3) : card.description)),
      (card.masked || revealed) && h("p", "secrets", revealed ? "Secret values are showing." : "Secret values are masked.", secrets),
      command(card, folded),
      diff(card.files, folded ? FOLDED : Infinity, this.options.tick, this.options.mark),
      folded && button("unfold", [icon("down"), `Show all ${counted(this.lines, "line")}`], () => this.unfold()),
    );
    for (const list of this.element.querySelectorAll("details")) Object.assign(list, { open: this.listed, ontoggle: () => this.noteOpenLists() });
  }
}

/** The inside of a `details` element, whose closed height is the same whatever the advice. @param {Advice | null} advice */
export function adviceView(advice) {
  const given = advice?.state === "given";
  const opinion = given ? `${advice.recommendation} · ${advice.risk} risk` : advice?.state === "waiting" ? "asking…" : (advice?.state ?? "none");
  return [
    h("summary", "", h("span", "label", "Model's advice"), h("span", "gist", opinion), icon("down")),
    given && h("p", "", advice.summary),
    given && advice.modifies.length > 0 && h("p", "", `Modifies: ${advice.modifies.join(", ")}`),
    h("p", "quiet", `The opinion of ${given ? advice.model : "a model"}, which the command's own text can sway. It decides nothing.`),
  ];
}
