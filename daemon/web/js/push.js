// Turns Web Push on and off for this browser.

/** @import { Waiting } from "./types.js" */
import { get, post } from "./api.js";
import { button, explain, fill, h, report } from "./dom.js";
import { fromBase64 } from "./passkey.js";
import { row } from "./rows.js";

export function registerWorker() {
  // The page's policy admits no script address that has not come through here.
  const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", { createScriptURL: () => "/sw.js" });
  navigator.serviceWorker?.register(policy?.createScriptURL("") ?? "/sw.js").catch(report);
}

/** No push is sent just to withdraw a notification, so the page does that too. @param {Waiting[]} requests */
export async function withdrawSettled(requests) {
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const shown of (await registration?.getNotifications?.()) ?? []) {
    // One for several requests leads to the pile, and stays while anything waits.
    const isForOne = shown.data === `/#${shown.tag}`;
    const isSettled = isForOne ? !requests.some(({ id }) => id === shown.tag) : requests.length === 0;
    if (isSettled && /^[0-9a-f]{64}$/.test(shown.tag)) shown.close();
  }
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

  draw().catch((error) => fill(status, `It is not known whether they are on. ${explain(error)}`));
  return row("Notifications", status, action);
}
