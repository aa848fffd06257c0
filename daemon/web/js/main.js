// Decides what this browser gets to see.

import { get, isUnpaired } from "./api.js";
import { button, explain, h } from "./dom.js";
import { cannotCarryPasskeys, door, pair, signIn } from "./door.js";
import { registerWorker } from "./push.js";
import { openShell } from "./shell.js";

const PAIRING = "#pair=";

async function enter() {
  try {
    openShell(await get("device"));
    registerWorker();
  } catch (error) {
    if (isUnpaired(error)) signIn(enter);
    else door("The inbox did not open", h("p", "", explain(error)), button("primary", "Try again", enter));
  }
}

if (["127.0.0.1", "[::1]"].includes(location.hostname)) {
  // A passkey belongs to a host name, which an IP address is not.
  location.replace(Object.assign(new URL(location.href), { hostname: "localhost" }));
} else if (!window.PublicKeyCredential) {
  cannotCarryPasskeys();
} else if (location.hash.startsWith(PAIRING)) {
  const secret = location.hash.slice(PAIRING.length);
  history.replaceState(null, "", "/");
  pair(secret, enter);
} else {
  enter();
}

addEventListener("hashchange", () => location.hash.startsWith(PAIRING) && location.reload());
