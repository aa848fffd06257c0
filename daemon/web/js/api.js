// The daemon's routes. No call waits for ever.

/** How long a call may take, in milliseconds, unless it says otherwise. */
export const PATIENCE = 8000;

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** No answer came, so the daemon may or may not have acted. */
export class Silence extends Error {}

/** What a proxy answers in the daemon's place. */
const GATEWAY_FAILURES = [502, 503, 504];

/** @param {string} path @param {RequestInit} init @param {number} patience @returns {Promise<any>} */
async function call(path, init, patience) {
  const signal = AbortSignal.timeout(patience);
  const unheard = () => {
    const cause = signal.aborted ? "The daemon did not answer in time." : "The daemon cannot be reached.";
    throw new Silence(`${cause} Check that its machine is awake and on this network.`);
  };
  const response = await fetch(`/api/${path}`, { ...init, signal }).catch(unheard);
  const text = await response.text().catch(unheard);
  if (GATEWAY_FAILURES.includes(response.status)) unheard();
  if (!response.ok) throw new Refusal(response.status, text || `The answer was ${response.status}.`);
  return JSON.parse(text);
}

/** @param {string} path @param {Record<string, string>} [query] */
export function get(path, query, patience = PATIENCE) {
  return call(query ? `${path}?${new URLSearchParams(query)}` : path, {}, patience);
}

/** @param {string} path @param {object} [body] */
export function post(path, body = {}, patience = PATIENCE) {
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }, patience);
}

/** For a call that decides something: silence does not mean that nothing happened. @param {string} path @param {object} body */
export function submit(path, body) {
  return post(path, body).catch((error) => {
    throw error instanceof Silence ? new Silence(`${error.message} It is not known whether your answer arrived.`) : error;
  });
}

/** Whether the daemon said that this device is not paired. @param {unknown} error */
export function isUnpaired(error) {
  return error instanceof Refusal && error.status === 401;
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Runs at most `width` calls at once. A browser has six connections to a site, and a call's time runs while it queues.
 * @param {number} width
 * @returns {<T>(call: () => Promise<T>) => Promise<T>}
 */
export function lanes(width) {
  /** @type {((value: void) => void)[]} */
  const queue = [];
  let free = width;
  return async (call) => {
    if (free > 0) free--;
    else await new Promise((resolve) => queue.push(resolve));
    try {
      return await call();
    } finally {
      const next = queue.shift();
      if (next) next();
      else free++;
    }
  };
}
