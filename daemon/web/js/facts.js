// What a card says about a call: who asks, why it was gated, the command and the diff.

/** @import { Advice, CardView, HunkView, PartView } from "./types.js" */
import { get } from "./api.js";
import { diff, lineCount } from "./diff.js";
import { button, fill, h, icon } from "./dom.js";
import { counted, place, sentence } from "./words.js";

/** A card longer than the first number of lines is folded to the second. */
const [LONG, FOLDED] = [40, 16];

/** The characters that count as one line of a command. */
const WIDTH = 80;

/** @param {string} text */
function commandLines(text) {
  return text ? text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / WIDTH)), 0) : 0;
}

/** @param {CardView} card */
export function who({ agent, roles, worktree, branch }) {
  const role = roles.length > 0 && ` as ${roles.join(" and ")}`;
  return h("p", "who", h("strong", "", agent ?? "No known agent"), role, " in ", place(worktree), branch && [" on ", h("span", "place", branch)]);
}

/** @param {CardView} card */
function why({ reasons, headline }) {
  // A reason is "what (source)", and the headline has already said the weightiest one's what.
  const sources = reasons.map((reason) => h("li", "", sentence(reason.startsWith(`${headline} (`) ? reason.slice(headline.length + 2, -1) : reason)));
  return sources.length > 0 && h("div", "fact", h("span", "label", "Why"), h("ul", "", sources));
}

/** @param {PartView} part */
function partRow({ text, after, within, risks }) {
  return h(
    "li",
    risks.length ? "part risky" : "part",
    h("span", "operator", after),
    h("div", "", h("code", "", text), within && h("p", "quiet", `in ${within}`), risks.map((risk) => h("p", "risk", icon("warn"), risk))),
  );
}

/** Whether the parts, read in order, are all that the command says. @param {CardView} card */
function partsSayAll({ parts, command }) {
  const joined = parts.map(({ after, text }) => (after ? `${after} ${text}` : text)).join(" ");
  return parts.every((part) => !part.within) && joined.replaceAll(" ; ", "; ") === command;
}

/** @param {CardView} card @param {boolean} folded */
function command(card, folded) {
  if (!card.command) return [];
  const where = [card.tool !== "Bash" && card.tool, card.cwd !== card.worktree && card.cwd && `in ${card.cwd}`].filter(Boolean).join(" ");
  const caption = where && h("p", "caption", where);
  if (folded && commandLines(card.command) > FOLDED) {
    return [caption, h("pre", "command", card.command.slice(0, FOLDED * WIDTH).split("\n", FOLDED).join("\n"))];
  }
  const exact = h("pre", "command", card.command);
  if (card.parts.length < 2) return [caption, exact];
  return [caption, !partsSayAll(card) && exact, h("ol", { className: "parts", ariaLabel: "Parts of the command" }, card.parts.map(partRow))];
}

/** The body of a card. A long one starts folded, and secrets start masked. */
export class Facts {
  element = h("div", "facts");
  revealed = false;

  /**
   * @param {CardView} card
   * @param {() => void} [onUnfold]
   * @param {(hunk: HunkView) => HTMLInputElement} [tick]
   */
  constructor(card, onUnfold, tick) {
    this.card = card;
    this.onUnfold = onUnfold;
    this.tick = tick;
    this.lines = commandLines(card.command) + lineCount(card.files);
    this.folded = this.lines > LONG;
    this.draw();
  }

  unfold() {
    this.folded = false;
    this.draw();
    this.onUnfold?.();
  }

  async toggleSecrets() {
    this.card = await get(`records/${this.card.seq}`, { reveal: String(!this.revealed) });
    this.revealed = !this.revealed;
    this.draw();
    /** @type {HTMLElement | null} */ (this.element.querySelector(".secrets button"))?.focus({ preventScroll: true });
  }

  draw() {
    const { card, folded, revealed } = this;
    const secrets = button("link", [icon("eye"), revealed ? "Mask" : "Reveal"], () => this.toggleSecrets());
    fill(
      this.element,
      why(card),
      card.description && h("div", "fact", h("span", "label", "Agent says"), h("q", "", card.description)),
      (card.masked || revealed) && h("p", "secrets", revealed ? "Secret values are showing." : "Secret values are masked.", secrets),
      command(card, folded),
      diff(card.files, folded ? FOLDED : Infinity, this.tick),
      folded && button("unfold", [icon("down"), `Show all ${counted(this.lines, "line")}`], () => this.unfold()),
    );
  }
}

/** The inside of a `details` element, whose closed height is the same whatever the advice. @param {Advice | null} advice */
export function adviceView(advice) {
  const given = advice?.state === "given";
  const gist = given ? `${advice.recommendation} · ${advice.risk} risk` : advice?.state === "waiting" ? "asking…" : (advice?.state ?? "none");
  return [
    h("summary", "", h("span", "label", "Model's advice"), h("span", "gist", gist), icon("down")),
    given && h("p", "", advice.summary),
    given && advice.modifies.length > 0 && h("p", "", `Modifies: ${advice.modifies.join(", ")}`),
    h("p", "quiet", `The opinion of ${given ? advice.model : "a model"}, which the command's own text can sway. It decides nothing.`),
  ];
}
