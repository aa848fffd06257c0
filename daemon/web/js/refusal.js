// The sheet for saying no. It says what that does to each request, since no to a change that has happened rewrites a file.

/** @import { Card } from "./card.js" */
/** @import { Inbox } from "./inbox.js" */
/** @import { Decision } from "./types.js" */
import { Refusal, submit } from "./api.js";
import { answerAll } from "./batch.js";
import { fill, h, sheet } from "./dom.js";
import { gist } from "./facts.js";
import { sign } from "./passkey.js";
import { signingChoice } from "./signing.js";
import { counted } from "./words.js";

/** The daemon's limit, in bytes of UTF-8. */
const MAX_NOTE = 4000;

/** @param {Card} card */
function effect({ view }) {
  const files = view.files.length === 1 ? view.files[0]?.path : counted(view.files.length, "file");
  if (view.topic === "breach") return `Leaves ${files} as it was put back. The change remains in approvald's saved work.`;
  if (view.topic === "unattributed") return `Reverts ${files} to what it was. What is there now is saved first.`;
  return "Nothing runs, and the agent is told.";
}

/** @param {Card[]} cards */
function label(cards) {
  const [restored, left] = ["unattributed", "breach"].map((topic) => cards.filter((card) => card.view.topic === topic).length);
  const denied = cards.filter((card) => !card.isChange).length;
  if (cards.length === 1 || denied === cards.length) return cards[0]?.refusal ?? "";
  const words = [denied && `deny ${denied}`, restored && `revert ${restored}`, left && `leave ${left} restored`].filter(Boolean).join(", ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {Card} card */
function consequence(card) {
  return h("li", "", h("strong", "", card.title), gist(card.view), h("p", card.view.topic === "unattributed" ? "effect bad" : "effect", effect(card)));
}

/** A field that never cuts what is typed or pasted, and says when that is too much. */
function noteField() {
  const input = h("input", { type: "text", autocomplete: "off", enterKeyHint: "send", placeholder: "What should it do instead?" });
  const warning = h("span", { className: "bad", role: "status" });
  const text = () => input.value.trim();
  const excess = () => new TextEncoder().encode(text()).length - MAX_NOTE;
  const complaint = () => excess() > 0 && `The note is ${counted(excess(), "byte")} too long. It can have ${MAX_NOTE.toLocaleString("en")}.`;
  input.oninput = () => fill(warning, complaint());
  return { element: h("div", "field", h("label", "field", "Note for the agent (optional)", input), warning), input, text, complaint };
}

/** @param {Inbox} inbox @param {Card[]} cards */
export function askToRefuse(inbox, cards) {
  const only = cards.length === 1 ? cards[0] : undefined;
  const note = noteField();
  const chain = only && !only.isChange && only.view.parts.length > 1 ? only.view.parts : [];
  const boxes = chain.map(() => h("input", { type: "checkbox" }));
  const open = () => cards.filter((card) => card.open);

  /** A plain no needs no passkey. Restoring changes files and naming parts is a signed claim, so those do, as does any no through a hub. @returns {Decision[]} */
  function decisions() {
    const [text, parts] = [note.text() || null, boxes.flatMap((box, index) => (box.checked ? [index] : []))];
    if (!inbox.device.team && parts.length === 0 && !open().some((card) => card.isChange)) return [];
    return open().map(({ isChange, view: { id: request } }) => (isChange ? { decision: "restore", request, note: text } : { decision: "deny", request, note: text, parts }));
  }

  async function action() {
    const [targets, signed, complaint] = [open(), decisions(), note.complaint()];
    if (complaint) throw new Error(complaint);
    if (targets.length === 0) throw new Error("It has been settled meanwhile. Its card says how.");
    if (signed.length > 0) return answerAll(inbox, targets, () => sign(inbox.device, signed));
    try {
      await submit("deny", { requests: targets.map((card) => card.view.id), note: note.text() || null });
    } catch (error) {
      // One that was settled meanwhile does not spare the others, and its card says how it ended.
      const isDone = !only && error instanceof Refusal && (await inbox.pile.closedAmong(targets)).length === targets.length;
      if (!isDone) throw error;
    }
  }

  // Focus starts on the text on a touch screen, so that no keyboard covers the buttons.
  const intro = { className: "quiet", tabIndex: -1, autofocus: !only || matchMedia("(pointer: coarse)").matches };
  const parts = chain.map(({ text }, index) => h("label", "tickable", boxes[index], h("code", "", text)));
  const content = [
    h("p", intro, only ? effect(only) : "This is what your no does to each."),
    !only && h("ol", "consequences", cards.map(consequence)),
    note.element,
    parts.length > 0 && h("fieldset", "", h("legend", "", "Tell it which parts you reject (optional)"), parts),
  ];
  const title = only ? (only.isChange ? "Do without this change" : "Deny this request") : `Say no to ${counted(cards.length, "request")}`;
  const { buttons } = sheet(title, content, [signingChoice("danger", label(cards), inbox.device, decisions, action)]);
  // A plain no is never held back, so that Enter in the note sends it at once.
  if (!cards.some((card) => card.isChange)) buttons[0]?.classList.remove("approves");
  if (!intro.autofocus) note.input.focus();
}
