// Turns Web Push on and off for this browser.

import { get, post } from "./api.js";
import { button, fill, h, report } from "./dom.js";
import { fromBase64 } from "./passkey.js";
import { row } from "./rows.js";

export function registerWorker() {
  // The page's policy admits no script address that has not come through here.
  const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", { createScriptURL: () => "/sw.js" });
  navigator.serviceWorker?.register(policy?.createScriptURL("") ?? "/sw.js").catch(report);
}

export function pushRow() {
  if (!("PushManager" in window) || !navigator.serviceWorker) {
    return row("Notifications", "This browser cannot receive them. On an iPhone, choose Share, then Add to Home Screen, and open approvald from there.");
  }
  const [status, action] = [h("span", "", "Checking…"), h("div")];

  /** @param {PushManager} manager */
  async function turnOn(manager) {
    if ((await Notification.requestPermission()) !== "granted") {
      throw new Error("Notifications are blocked. Allow them in the browser's settings for this site.");
    }
    const applicationServerKey = fromBase64((await get("push")).key);
    await (await manager.getSubscription())?.unsubscribe();
    const subscription = await manager.subscribe({ userVisibleOnly: true, applicationServerKey });
    await post("push", { subscription });
    await draw();
  }

  /** @param {PushSubscription} subscription */
  async function turnOff(subscription) {
    await post("push", { subscription: null });
    await subscription.unsubscribe();
    await draw();
  }

  async function draw() {
    const { pushManager } = await navigator.serviceWorker.ready;
    const subscription = (await get("push")).subscribed && (await pushManager.getSubscription());
    fill(status, subscription ? "On. The push service cannot read them." : "Off. Turn them on to hear when an agent waits.");
    fill(action, subscription ? button("", "Turn off", () => turnOff(subscription)) : button("primary", "Turn on", () => turnOn(pushManager)));
  }

  draw().catch(report);
  return row("Notifications", status, action);
}
