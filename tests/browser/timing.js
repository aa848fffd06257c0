// How long a request takes to become a card. `cargo bench --bench speed -- inbox` runs it.

import { setTimeout as sleep } from "node:timers/promises";
import { DESKTOP } from "./machine.js";

export async function request_to_card(machine) {
  await machine.start('wait = "0s"');
  const page = await machine.paired(DESKTOP);
  let painted;
  await page.exposeFunction("painted", (time) => painted(time));
  await page.evaluate(() => {
    const afterNextFrame = () => requestAnimationFrame(() => setTimeout(() => window.painted(Date.now())));
    new MutationObserver(afterNextFrame).observe(document.querySelector(".cards"), { childList: true });
  });
  const [fromHook, fromRecord] = [[], []];
  for (let round = 0; round < 50; round++) {
    await sleep(200);
    const shown = new Promise((resolve) => (painted = resolve));
    const start = Date.now();
    await (round % 2 ? machine.bash(`npm publish --tag t${round}`) : machine.writeTool(`.github/workflows/${round}.yml`, "on: push\n"));
    const end = await shown;
    fromHook.push(end - start);
    fromRecord.push(end - Date.parse(await page.locator(".card time").last().getAttribute("datetime")));
  }
  for (const [from, times] of [["starting the hook", fromHook], ["the request's record", fromRecord]]) {
    times.sort((a, b) => a - b);
    console.log(`from ${from} to a painted card, as 50 pile up: median ${times[25]} ms, p90 ${times[45]} ms, worst ${times[49]} ms`);
  }
}
