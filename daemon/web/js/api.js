// The daemon's routes.

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [init] @returns {Promise<any>} */
async function call(path, init) {
  const response = await fetch(`/api/${path}`, init).catch(() => {
    throw new Error("The daemon cannot be reached. Check that its machine is awake and on this network.");
  });
  if (!response.ok) throw new Refusal(response.status, (await response.text()) || `The answer was ${response.status}.`);
  return response.json();
}

/** @param {string} path @param {Record<string, string>} [query] */
export function get(path, query) {
  return call(query ? `${path}?${new URLSearchParams(query)}` : path);
}

/** @param {string} path @param {object} [body] */
export function post(path, body = {}) {
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

/** Whether the daemon said that this device is not paired. @param {unknown} error */
export function isUnpaired(error) {
  return error instanceof Refusal && error.status === 401;
}
