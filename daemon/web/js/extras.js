// Where further modules add to the pile. Add before the inbox opens, as when the module is imported.

/** @import { Child } from "./dom.js" */
/** @import { CardView, Waiting } from "./types.js" */

/** @typedef {{label: string, admits: (waiting: Waiting, view: CardView) => boolean}} Filter */
/** @typedef {(view: CardView, waiting: Waiting) => Child} CardLine */

/** @type {Filter[]} */
export const filters = [];

/** @type {CardLine[]} */
export const cardLines = [];

/** A tick box above the pile. @param {Filter} filter */
export function addFilter(filter) {
  filters.push(filter);
}

/** A line under a card's heading, which is drawn again whenever the request's entry in the state changes. @param {CardLine} line */
export function addCardLine(line) {
  cardLines.push(line);
}
