// Shows and withdraws pushed notifications. It caches nothing, so no request outlives a revoked device.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** Pushes take turns, or a withdrawal could overtake its notification. */
let told = Promise.resolve();

/** @param {{tag?: string, title?: string, body?: string, url?: string, withdraw?: string[]}} push */
async function tell({ tag, title, body, url, withdraw }) {
  for (const settled of withdraw ?? []) {
    for (const shown of await worker.registration.getNotifications({ tag: settled })) shown.close();
  }
  if (title) await worker.registration.showNotification(title, { tag, body, icon: "/icon-192.png", data: url });
}

/** Only the link's fragment is used, so a notification can lead nowhere but to this inbox. @param {string} url */
async function follow(url) {
  const target = `/${new URL(url, worker.location.origin).hash}`;
  const [open] = await worker.clients.matchAll({ type: "window" });
  await (open ? (await open.focus()).navigate(target) : worker.clients.openWindow(target));
}

function unreachable() {
  const text = "approvald cannot be reached.\n\nCheck that its machine is awake and that this device is on its network, then reload.";
  return new Response(text, { status: 503, headers: { "Content-Type": "text/plain; charset=utf-8" } });
}

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));
worker.addEventListener("push", (event) => {
  const next = () => tell(event.data?.json() ?? {});
  event.waitUntil((told = told.then(next, next)));
});
worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(follow(event.notification.data ?? "/"));
});
worker.addEventListener("fetch", (event) => {
  if (event.request.mode === "navigate") event.respondWith(fetch(event.request).catch(unreachable));
});
