// Signs with this device's passkey.

/** @import { Decision, Device } from "./types.js" */
import { post } from "./api.js";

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
 * An assertion over `text`, with the person verified.
 * @param {string} text
 * @param {string} [credential] Without one, the person picks among this site's passkeys.
 */
export async function prove(text, credential) {
  /** @type {PublicKeyCredentialRequestOptions} */
  const publicKey = {
    challenge: await sha256(text),
    userVerification: "required",
    allowCredentials: credential ? [{ type: "public-key", id: fromBase64(credential) }] : [],
  };
  const used = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({ publicKey }));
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

/**
 * Makes all of the decisions with one touch, and returns what came of each.
 * @param {Device} device
 * @param {Decision[]} decisions
 */
export async function sign(device, decisions) {
  /** @type {string} */
  const statement = await post("draft", { decisions });
  const drafted = JSON.parse(statement);
  if (drafted.approvald_statement !== 1 || drafted.log !== device.log || canonical(drafted.decisions) !== canonical(decisions)) {
    throw new Error("The daemon drafted something other than what you chose, so nothing was signed.");
  }
  const { proof } = await prove(statement, device.credential);
  /** @type {{text: string, failed: boolean}[]} */
  const outcomes = await post("decide", { statement, proof });
  const failed = outcomes.find((outcome) => outcome.failed);
  if (failed) throw new Error(failed.text);
  return outcomes.map((outcome) => outcome.text);
}
