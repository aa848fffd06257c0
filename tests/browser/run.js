// node run.js FILE SCENARIO

import assert from "node:assert/strict";
import { Machine } from "./machine.js";

const [file, name] = process.argv.slice(2);
const machine = new Machine();
try {
  await (await import(`./${file}.js`))[name](machine);
  assert.deepEqual(machine.complaints, []);
} catch (error) {
  console.error(error, "\npage errors:", machine.complaints, "\ndaemon:", machine.daemon?.said);
  for (const page of machine.browser?.contexts().flatMap((context) => context.pages()) ?? []) {
    console.error("page:", (await page.locator("body").innerText()).slice(0, 3000));
  }
  process.exitCode = 1;
} finally {
  await machine.stop();
}
