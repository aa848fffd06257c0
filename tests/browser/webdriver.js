// As much of W3C WebDriver as the tests in Firefox and WebKit need. Playwright drives only its own builds of those.

import assert from "node:assert/strict";
import { eventually, freePort } from "./machine.js";

export class Driver {
  /** `portArguments` gives the driver's arguments for a port. */
  static async start(machine, program, portArguments, capabilities, env = {}) {
    const port = await freePort();
    const server = machine.launch(program, portArguments(port), { env: { ...process.env, ...env } });
    const driver = Object.assign(new Driver(), { base: `http://127.0.0.1:${port}` });
    await eventually(`${program} listens`, () => {
      assert.equal(server.exitCode, null, server.said);
      return driver.call("GET", "/status").catch(() => false);
    });
    const { sessionId } = await driver.call("POST", "/session", { capabilities: { alwaysMatch: capabilities } });
    driver.base += `/session/${sessionId}`;
    machine.cleanups.unshift(() => driver.call("DELETE", ""));
    return driver;
  }

  async call(method, path, body) {
    const response = await fetch(this.base + path, { method, headers: { "Content-Type": "application/json" }, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    assert(response.ok, `${method} ${path}: ${JSON.stringify(value)}`);
    return value;
  }

  goto(url) {
    return this.call("POST", "/url", { url });
  }

  evaluate(script, ...args) {
    return this.call("POST", "/execute/sync", { script: `return (${script})(...arguments)`, args });
  }

  async sees(words) {
    const text = () => this.evaluate(() => document.body.innerText);
    await eventually(words, async () => (await text()).includes(words)).catch(async () => assert.fail(`no "${words}" in:\n${await text()}`));
  }

  /** Clicks the last control that reads `label`, once it takes clicks. */
  async press(label) {
    function find(label) {
      const controls = [...(document.querySelector("dialog") ?? document).querySelectorAll("button, a, label")];
      const control = controls.findLast((it) => it.textContent.replace(/(?<=^Inbox)\d+$/, "") === label && it.getClientRects().length > 0 && getComputedStyle(it).visibility === "visible");
      control?.scrollIntoView({ block: "center" });
      return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => resolve(control && !control.ariaDisabled && control))));
    }
    const [element] = Object.values(await eventually(`${label} can be pressed`, () => this.evaluate(find, label)));
    await this.call("POST", `/element/${element}/click`, {});
  }
}
