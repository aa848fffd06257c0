// Narrows the pile to one project or one agent.

/** @import { CardView, Waiting } from "./types.js" */
import { fill, h } from "./dom.js";
import { filters } from "./extras.js";
import { fromHome } from "./words.js";

/** A menu of the values that the waiting requests have, each with how many have it. */
class Menu {
  /** What each value is called. The chosen one stays on offer when nothing of it waits any more. @type {Map<string, string>} */
  names = new Map();
  shown = "";

  /** @param {string} name @param {string} all @param {(request: Waiting) => [value: string, name: string][]} valuesOf @param {() => void} onChange */
  constructor(name, all, valuesOf, onChange) {
    this.all = all;
    this.valuesOf = valuesOf;
    this.element = h("select", { ariaLabel: name, onchange: onChange }, h("option", { value: "" }, all));
  }

  /** @param {Waiting} request */
  admits(request) {
    return !this.element.value || this.valuesOf(request).some(([value]) => value === this.element.value);
  }

  /** @param {Waiting[]} requests */
  update(requests) {
    const chosen = this.element.value;
    const counts = new Map(chosen ? [[chosen, 0]] : []);
    for (const [value, name] of requests.flatMap(this.valuesOf)) {
      counts.set(value, (counts.get(value) ?? 0) + 1);
      this.names.set(value, name);
    }
    const options = [...counts].map(([value, count]) => ({ value, text: `${this.names.get(value)} (${count})`, selected: value === chosen }));
    options.sort((one, other) => one.text.localeCompare(other.text));
    const shown = JSON.stringify(options);
    if (shown !== this.shown) fill(this.element, h("option", { value: "" }, this.all), options.map(({ text, ...option }) => h("option", option, text)));
    this.shown = shown;
  }
}

export class Filters {
  /** @param {() => void} onChange */
  constructor(onChange) {
    this.project = new Menu("Project", "All projects", ({ worktree }) => [[worktree, fromHome(worktree)]], onChange);
    this.agent = new Menu("Agent", "All agents", ({ askers }) => askers.map(({ name }) => [name, name]), onChange);
    this.extras = filters.map((filter) => ({ ...filter, box: h("input", { type: "checkbox", onchange: onChange }) }));
    const extras = this.extras.map(({ label, box }) => h("label", "tickable", box, label));
    this.element = h("div", { className: "filters", role: "group", ariaLabel: "Filters" }, this.project.element, this.agent.element, extras);
  }

  /** @param {Waiting[]} requests */
  update(requests) {
    this.project.update(requests);
    this.agent.update(requests);
  }

  /** @param {Waiting} request @param {CardView} [view] Once it has been loaded. */
  admits(request, view) {
    const byExtras = !view || this.extras.every(({ box, admits }) => !box.checked || admits(request, view));
    return this.project.admits(request) && this.agent.admits(request) && byExtras;
  }

  /** @param {string} [agent] The name of the one agent to show. */
  reset(agent = "") {
    this.project.element.value = "";
    this.agent.element.value = agent;
    for (const { box } of this.extras) box.checked = false;
  }
}
