// The keyboard.

import { h, sheet } from "./dom.js";

/** @typedef {[key: string, meaning: string, action: () => unknown]} Shortcut */

/** @param {Shortcut[]} shortcuts @returns {() => void} Shows the list of them. */
export function bindKeys(shortcuts) {
  const help = () => sheet("Keyboard", [h("dl", "keys", shortcuts.flatMap(([key, meaning]) => [h("dt", "", h("kbd", "", key)), h("dd", "", meaning)]))], []);
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    const typing = target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "checkbox");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const action = key === "?" ? help : shortcuts.find(([bound]) => bound === key)?.[2];
    if (!action) return;
    event.preventDefault();
    // A held key may move, but decides only once.
    if (!event.repeat || "jk".includes(key)) action();
  });
  return help;
}
