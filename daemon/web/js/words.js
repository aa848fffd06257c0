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

/** With `~` for the home directory. @param {string} text */
export function fromHome(text) {
  return home.length > 1 ? ` ${text}`.replaceAll(` ${home}/`, " ~/").slice(1) : text;
}

/** @param {string} path */
export function place(path) {
  return h("span", { className: "place", title: path }, fromHome(path));
}

/** The daemon's own words, with their paths and times as this person would put them. @param {string} text */
function localised(text) {
  return fromHome(text).replace(/(?<= )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) => local(Date.parse(time)));
}

/** One of the daemon's sentences, with what it quotes set as code. @param {string} text */
export function quoted(text) {
  const pieces = sentence(text).split("`");
  // With more than one pair of backticks, some may be a command's own.
  if (pieces.length !== 3) return [pieces.length === 1 ? localised(sentence(text)) : sentence(text)];
  return pieces.map((piece, index) => (index === 1 ? h("code", "quoted", piece) : localised(piece)));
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

/** In this device's time zone and style, such as "yesterday 23:10". @param {number} time */
function local(time) {
  const [date, today] = [new Date(time), new Date(now())];
  if (Number.isNaN(date.getTime())) return "an unknown time";
  const midnight = (/** @type {Date} */ day) => new Date(day).setHours(0, 0, 0, 0);
  const near = ["yesterday", "today", "tomorrow"][Math.round((midnight(date) - midnight(today)) / 86_400_000) + 1];
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  const day = near ?? date.toLocaleDateString(undefined, { day: "numeric", month: "short", year });
  return `${day} ${date.toLocaleTimeString(undefined, { timeStyle: "short" })}`;
}

/** @param {number} time @param {"local" | "relative"} style */
function timeElement(time, style) {
  return h("time", { className: style, dateTime: new Date(time).toJSON() }, { local, relative }[style](time));
}

/** The local date and time, kept current by {@link refreshTimes}. @param {number} time */
export function when(time) {
  return timeElement(time, "local");
}

/** Such as "5 min ago", likewise. @param {number} time */
export function age(time) {
  return timeElement(time, "relative");
}

export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = (time.className === "relative" ? relative : local)(Date.parse(time.dateTime));
  }
}
