// A file's hunks, with the changed words marked.

/** @import { Child } from "./dom.js" */
/** @import { FileView, HunkView, Line } from "./types.js" */
import { h } from "./dom.js";
import { sentence } from "./words.js";

const SIGNS = { context: " ", removed: "−", added: "+", remark: "" };

/** Past the first 5,000 lines, a block is laid out only when it nears the screen, so that the page stays quick. */
const [BLOCK, EAGER] = [200, 5000];

/** @param {Line} line */
function lineRow({ sign, number, pieces }) {
  // The pieces alternate, starting with unchanged text.
  const words = pieces.map((piece, index) => (index % 2 ? h("mark", "", piece) : piece));
  const text = h(sign === "added" ? "ins" : sign === "removed" ? "del" : "span", "text", words);
  return h("div", `line ${sign}`, h("span", { className: "number", ariaHidden: "true" }, number?.toString()), h("span", "sign", SIGNS[sign]), text);
}

/** @param {Line[]} lines */
function blocks(lines) {
  const starts = Array.from({ length: Math.ceil(lines.length / BLOCK) }, (_, index) => index * BLOCK);
  return starts.map((start) => h("div", start < EAGER ? "block" : "block later", lines.slice(start, start + BLOCK).map(lineRow)));
}

/** @param {HunkView[]} hunks */
function tally(hunks) {
  /** @param {Line["sign"]} sign */
  const count = (sign) => hunks.flatMap((hunk) => hunk.lines).filter((line) => line.sign === sign).length.toLocaleString("en");
  return h("span", "tally", h("span", "good", `+${count("added")}`), " ", h("span", "bad", `−${count("removed")}`));
}

/** @param {FileView[]} files */
export function lineCount(files) {
  return files.flatMap((file) => file.hunks).reduce((sum, hunk) => sum + Math.max(1, hunk.lines.length), 0);
}

/**
 * @param {FileView[]} files
 * @param {number} limit The most lines to show.
 * @param {(hunk: HunkView) => HTMLInputElement} [tick] Makes each hunk's checkbox.
 * @param {(hunk: HunkView) => Child} [mark] Says what was decided about a hunk.
 */
export function diff(files, limit, tick, mark) {
  let left = limit;
  /** @param {HunkView} hunk */
  function hunkBox(hunk) {
    if (left <= 0) return null;
    const lines = hunk.lines.slice(0, left);
    left -= Math.max(1, lines.length);
    return h("div", "hunk", h(tick ? "label" : "div", "hunk-head", tick?.(hunk), h("span", "", sentence(hunk.title)), mark?.(hunk)), blocks(lines));
  }
  return files.map(
    (file) => left > 0 && h("div", "file", h("div", "file-head", h("code", "", file.path), tally(file.hunks)), file.hunks.map(hunkBox)),
  );
}
