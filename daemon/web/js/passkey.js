// Signs with this device's passkey.

/** @import { Decision, Device } from "./types.js" */
import { post, submit } from "./api.js";

/** @typedef {{statement: string, challenge: ArrayBuffer, made: number}} Draft */

/** In milliseconds: a draft is made again after the first, and not used after the second. */
const [RENEWED, EXPIRED] = [25_000, 60_000];

/** Statements that are ready to be signed, by their decisions. @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {ArrayBuffer} bytes */
export function toBase64(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(bytes)));
}

/** Takes the standard and the URL alphabet. @param {string} text */
export function fromBase64(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
}

/** @param {ArrayBuffer} bytes */
export function toHex(bytes) {
  return [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} text */
export function sha256(text) {
  return crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
}

/**
 * An assertion with the person verified. The prompt starts before this returns.
 * @param {ArrayBuffer} challenge
 * @param {string} [credential] Without one, the person picks among this site's passkeys.
 * @param {AbortSignal} [signal]
 */
export async function prove(challenge, credential, signal) {
  if (!navigator.credentials) throw new Error("This browser has no passkeys, so nothing can be signed in it.");
  /** @type {PublicKeyCredentialRequestOptions} */
  const publicKey = {
    challenge,
    userVerification: "required",
    allowCredentials: credential ? [{ type: "public-key", id: fromBase64(credential) }] : [],
  };
  const used = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({ publicKey, signal }));
  const response = /** @type {AuthenticatorAssertionResponse} */ (used.response);
  const proof = {
    type: "passkey",
    authenticator_data: toBase64(response.authenticatorData),
    client_data: toBase64(response.clientDataJSON),
    signature: toBase64(response.signature),
  };
  return { credential: toBase64(used.rawId), proof };
}

/** JSON in which the order of keys does not count. @param {unknown} value */
function canonical(value) {
  return JSON.stringify(value, (_, inner) =>
    inner?.constructor === Object ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/** Fails if the decisions could not be made now. @param {Device} device @param {Decision[]} decisions */
async function draft(device, decisions) {
  /** @type {string} */
  const statement = await post("draft", { decisions });
  const drafted = JSON.parse(statement);
  const isForHere = device.team ? drafted.approvald_statement === 2 && drafted.team === device.team.id : drafted.approvald_statement === 1 && drafted.log === device.log;
  if (!isForHere || canonical(device.team ? [drafted.act?.decision] : drafted.decisions) !== canonical(decisions)) {
    throw new Error("The daemon drafted something other than what you chose, so nothing was signed.");
  }
  const ready = { statement, challenge: await sha256(statement), made: Date.now() };
  drafts.set(canonical(decisions), ready);
  return ready;
}

/** @param {Decision[]} decisions @param {number} age */
function draftedWithin(decisions, age) {
  for (const [key, { made }] of drafts) if (Math.abs(Date.now() - made) > EXPIRED) drafts.delete(key);
  const ready = drafts.get(canonical(decisions));
  return ready && Date.now() - ready.made <= age ? ready : undefined;
}

/**
 * Gets a statement ready, so that {@link sign} can start the prompt within the tap itself, as Safari before 17.4 demands.
 * @param {Device} device @param {Decision[]} all
 */
export function prepare(device, all) {
  const decisions = device.team ? all.slice(0, 1) : all;
  // Signing drafts again, and reports what is wrong then.
  if (decisions.length > 0 && !draftedWithin(decisions, RENEWED)) draft(device, decisions).catch(() => drafts.delete(canonical(decisions)));
}

/**
 * Makes all of the decisions with one touch, and returns what came of each.
 * @param {Device} device
 * @param {Decision[]} decisions
 */
export async function sign(device, decisions) {
  if (!device.team) return signTogether(device, decisions);
  // A team's statement names one machine's log, so each request takes a touch of its own.
  const outcomes = [];
  for (const decision of decisions) outcomes.push(...(await signTogether(device, [decision])));
  return outcomes;
}

/** @param {Device} device @param {Decision[]} decisions */
async function signTogether(device, decisions) {
  const [prepared, prompt] = [draftedWithin(decisions, EXPIRED), new AbortController()];
  // Where one was prepared, this only takes the prompt away if the decisions have become impossible since.
  const fresh = draft(device, decisions);
  fresh.catch((error) => prompt.abort(error));
  const { statement, challenge } = prepared ?? (await fresh);
  const [, { proof }] = await Promise.all([fresh, prove(challenge, device.credential, prompt.signal)]);
  drafts.delete(canonical(decisions));
  /** @type {{text: string, failed: boolean}[]} */
  const outcomes = await submit("decide", { statement, proof });
  const failures = outcomes.filter((outcome) => outcome.failed);
  if (failures.length > 0) throw new Error(failures.map((failure) => failure.text).join(" "));
  return outcomes.map((outcome) => outcome.text);
}
