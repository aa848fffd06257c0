// Buttons that sign. While one is on the screen its statement is kept ready.

/** @import { Child, Choice } from "./dom.js" */
/** @import { Decision, Device } from "./types.js" */
import { button } from "./dom.js";
import { prepare, sign } from "./passkey.js";
import { approving } from "./taps.js";
import { now } from "./words.js";

const RENEW_EVERY = 30_000;

/** How long scrolling or typing must rest before statements are drafted. */
const REST = 120;

/** @type {WeakMap<Element, () => void>} */
const preparations = new WeakMap();
/** @type {Set<Element>} */
const onScreen = new Set();

/** The time from which grants are counted. It moves in steps, so that a prepared statement stays the right one. */
let start = 0;
let timer = 0;

const sightings = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target);
  prepareSoon();
});

/** Call it when what a button would sign has changed by other means than the person's input. */
export function prepareSoon() {
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || onScreen.forEach((control) => preparations.get(control)?.()), REST);
}

function renew() {
  start = now();
  prepareSoon();
}

/** When a grant ends that is made now. @param {number} lifetime */
export function grantEnd(lifetime) {
  if (Math.abs(now() - start) > Math.min(2 * RENEW_EVERY, lifetime / 10)) start = now();
  return Math.round(start + lifetime);
}

/**
 * Marks a control as one that signs.
 * @param {HTMLButtonElement} control
 * @param {Device} device
 * @param {() => Decision[]} decisions What it would sign now. Empty for nothing.
 */
export function signing(control, device, decisions) {
  preparations.set(control, () => control.disabled || prepare(device, decisions()));
  sightings.observe(control);
  return approving(control);
}

/** @param {string} className @param {Child | Child[]} label @param {Device} device @param {() => Decision[]} decisions @param {string} [name] */
export function signingButton(className, label, device, decisions, name) {
  return signing(button(className, label, () => sign(device, decisions()), name), device, decisions);
}

/**
 * A sheet's choice that signs.
 * @param {string} className @param {Child | Child[]} label @param {Device} device @param {() => Decision[]} decisions
 * @param {() => unknown} [action] Takes the place of plain signing.
 * @returns {Choice}
 */
export function signingChoice(className, label, device, decisions, action = () => sign(device, decisions())) {
  return { className, label, action, mount: (control) => signing(control, device, decisions) };
}

setInterval(renew, RENEW_EVERY);
document.addEventListener("visibilitychange", renew);
document.addEventListener("input", prepareSoon);
