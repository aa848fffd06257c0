// Times, counts and places as people say them.

import { h } from "./dom.js";

/** How far the daemon's clock is ahead of this device's. */
let skew = 0;
let home = "";

/** @param {string} path The home directory on the daemon's machine. */
export function setHome(path) {
  home = path;
}

/** @param {number} time The daemon's present time. */
export function setClock(time) {
  skew = time - Date.now();
}

/** By the daemon's clock, which is the one that ends grants. */
export function now() {
  return Date.now() + skew;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function sentence(text) {
  return text.replace(/^[a-z-]+(?=[ :]|$)/, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}

/** @param {string} text */
function fromHome(text) {
  return home.length > 1 ? ` ${text}`.replaceAll(` ${home}/`, " ~/").slice(1) : text;
}

/** @param {string} path */
export function place(path) {
  return h("span", { className: "place", title: path }, fromHome(path));
}

/** One of the daemon's sentences, with what it quotes set as code. @param {string} text */
export function quoted(text) {
  const pieces = sentence(text).split("`");
  // With more than one pair of backticks, some may be a command's own.
  if (pieces.length !== 3) return [pieces.length === 1 ? fromHome(sentence(text)) : sentence(text)];
  return pieces.map((piece, index) => (index === 1 ? h("code", "quoted", piece) : fromHome(piece)));
}

/** @param {number} milliseconds */
export function span(milliseconds) {
  const minutes = Math.max(1, Math.round(milliseconds / 60_000));
  if (minutes < 60) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} days`;
}

/** @param {number} time */
function relative(time) {
  const ahead = time - now();
  if (Math.abs(ahead) < 45_000) return "now";
  return ahead > 0 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/** A time such as "5 min ago", kept current by {@link refreshTimes}. @param {number} time */
export function when(time) {
  const date = new Date(time);
  return h("time", { className: "relative", dateTime: date.toISOString(), title: date.toLocaleString() }, relative(time));
}

export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) {
    if (time.classList.contains("relative")) time.textContent = relative(Date.parse(time.dateTime));
  }
}
