// The switch that has gated calls parked at once, while nobody is there to answer.

/** @import { State } from "./types.js" */
import { submit } from "./api.js";
import { h, report, toast } from "./dom.js";

export function awaySwitch() {
  const box = h("input", { type: "checkbox", role: "switch" });
  box.onclick = (event) => {
    const on = box.checked;
    // It shows only what the daemon has said.
    event.preventDefault();
    const effect = on ? "Gated calls are now parked at once, and agents go on with their other work." : "Gated calls wait for you again.";
    submit("away", { on }).then(() => toast(effect), report);
  };
  return {
    element: h("label", "tickable", box, "Away"),
    /** @param {State} state */
    update: ({ away }) => (box.checked = Boolean(away)),
  };
}
