// Decides what this browser gets to see.

import { get, isUnpaired } from "./api.js";
import { button, explain, h } from "./dom.js";
import { cannotCarryPasskeys, door, signIn } from "./door.js";
import { linkSecret, pair, PAIRING } from "./pairing.js";
import { registerWorker } from "./push.js";
import { openShell } from "./shell.js";

async function enter() {
  try {
    openShell(await get("device"));
    registerWorker();
  } catch (error) {
    if (!isUnpaired(error)) door("The inbox did not open", h("p", "", explain(error)), button("primary", "Try again", enter));
    else if (window.PublicKeyCredential) signIn(enter);
    else cannotCarryPasskeys();
  }
}

if (["127.0.0.1", "[::1]"].includes(location.hostname)) {
  // A passkey belongs to a host name, which an IP address is not.
  location.replace(Object.assign(new URL(location.href), { hostname: "localhost" }));
} else {
  const secret = linkSecret();
  if (secret && window.PublicKeyCredential) pair(secret, enter);
  else enter();
}

addEventListener("hashchange", () => location.hash.startsWith(PAIRING) && location.reload());
