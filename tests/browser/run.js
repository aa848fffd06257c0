// node run.js FILE SCENARIO

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Machine } from "./machine.js";

const [file, name] = process.argv.slice(2);
const machine = new Machine();
try {
  const hung = sleep(600_000, undefined, { ref: false }).then(() => assert.fail("the scenario hangs"));
  await Promise.race([(await import(`./${file}.js`))[name](machine), hung]);
  assert.deepEqual(machine.complaints, []);
} catch (error) {
  console.error(error, "\npage errors:", machine.complaints, "\ndaemon:", machine.daemon?.said);
  for (const page of machine.browser?.contexts().flatMap((context) => context.pages()) ?? []) {
    console.error("page:", (await page.locator("body").innerText().catch(String)).slice(0, 3000));
  }
  process.exitCode = 1;
} finally {
  await machine.stop();
}
