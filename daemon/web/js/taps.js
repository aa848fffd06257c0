// Keeps a tap that was meant for something else from approving. A control that approves is held, which dims it and
// lets no press through, while it lies where the person has just tapped another thing.

/** In milliseconds: longer than any double tap. */
const PAUSE = 900;

/** In pixels: how far from the first tap the second may land. */
const REACH = 20;

/** The last tap, with the approving control that it hit, if any. @type {{x: number, y: number, hit: Element | null} | null} */
let tap = null;

/** Those that are held wherever they lie. @type {Set<Element>} */
const moved = new Set();

/** Unset until a frame has been drawn, since a tap that is made during a slow redraw arrives after it. @type {number | null} */
let until = null;
let watching = false;

const changes = new MutationObserver(mark);

/** Marks a control as one that approves. @template {HTMLElement} Control @param {Control} control */
export function approving(control) {
  control.classList.add("approves");
  return control;
}

/** Holds the approving controls in `scope` for a moment, because they have just moved or appeared. @param {ParentNode} scope */
export function hold(scope) {
  for (const control of scope.querySelectorAll(".approves")) moved.add(control);
  watch();
}

/** @param {Element} control */
function isUnderTap(control) {
  if (!tap || tap.hit === control) return false;
  const { left, right, top, bottom } = control.getBoundingClientRect();
  return right > left && tap.x > left - REACH && tap.x < right + REACH && tap.y > top - REACH && tap.y < bottom + REACH;
}

function mark() {
  const controls = [...document.querySelectorAll(".approves")];
  const held = new Set(controls.filter((control) => moved.has(control) || isUnderTap(control)));
  for (const control of controls) control.ariaDisabled = held.has(control) ? "true" : null;
}

function onFrame() {
  until ??= performance.now() + PAUSE;
  watching = performance.now() < until;
  if (watching) requestAnimationFrame(onFrame);
  else {
    tap = null;
    moved.clear();
    changes.disconnect();
  }
  mark();
}

function watch() {
  until = null;
  if (!watching) requestAnimationFrame(onFrame);
  watching = true;
  changes.observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "open"] });
  mark();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const hit = event.target instanceof Element ? event.target.closest(".approves") : null;
  if (hit?.ariaDisabled) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.detail > 0) {
    tap = { x: event.clientX, y: event.clientY, hit };
    watch();
  }
}

addEventListener("click", onClick, { capture: true });
