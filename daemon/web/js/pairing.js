// From a pairing link to a passkey of this device's own.

import { get, isUnpaired, post, Refusal, sleep } from "./api.js";
import { button, explain, h, toast } from "./dom.js";
import { door, signIn, step } from "./door.js";
import { sha256, toBase64, toHex } from "./passkey.js";

export const PAIRING = "#pair=";

/** The COSE algorithms that the log can verify. */
const ALGORITHMS = [-7, -8, -257];

const MAX_NAME = 60;
const KEPT = "pairing";

/** The daemon gives the terminal two minutes. */
const TERMINAL = 130_000;

/** How often the form checks that its link still works. */
const CHECK_EVERY = 3000;

/** The secret of the link that this tab was opened with. It leaves the address bar, and outlasts a reload until it is used. */
export function linkSecret() {
  if (location.hash.startsWith(PAIRING)) {
    const secret = location.hash.slice(PAIRING.length);
    history.replaceState(null, "", "/");
    sessionStorage.setItem(KEPT, secret);
  }
  return sessionStorage.getItem(KEPT);
}

function guessName() {
  const agent = navigator.userAgent;
  /** @param {[string, string][]} signs */
  const first = (signs) => signs.find(([sign]) => agent.includes(sign))?.[1];
  const system = first([["iPhone", "iPhone"], ["iPad", "iPad"], ["Android", "Android"], ["Mac", "Mac"], ["Windows", "Windows"], ["Linux", "Linux"]]);
  const browser = first([["Edg", "Edge"], ["Firefox", "Firefox"], ["Chrome", "Chrome"], ["CriOS", "Chrome"], ["Safari", "Safari"]]);
  return [browser ?? "Browser", system].filter(Boolean).join(" on ");
}

/**
 * A new passkey, bound to the link's secret for `approvald pair` to check. The prompt starts before this returns.
 * @param {string} secret @param {ArrayBuffer} challenge @param {string} name
 */
async function apply(secret, challenge, name) {
  /** @type {PublicKeyCredentialCreationOptions} */
  const publicKey = {
    challenge,
    rp: { name: "approvald" },
    user: { id: crypto.getRandomValues(new Uint8Array(32)), name: `approvald: ${name}`, displayName: name },
    pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
    authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
  };
  const made = /** @type {PublicKeyCredential} */ (await navigator.credentials.create({ publicKey }));
  const response = /** @type {AuthenticatorAttestationResponse} */ (made.response);
  const [attestation, client_data] = [toBase64(response.attestationObject), toBase64(response.clientDataJSON)];
  const encoder = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", encoder.encode(secret), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const mac = await crypto.subtle.sign("HMAC", key, encoder.encode(`approvald pair v1\n${attestation}\n${client_data}\n${name}`));
  return { applicant: { name, attestation, client_data, mac: toBase64(mac) }, code: toHex(mac).slice(0, 6) };
}

/** A device that was paired before, perhaps by this very link, just goes in. @param {Refusal} refusal @param {() => void} enter */
async function turnAway(refusal, enter) {
  sessionStorage.removeItem(KEPT);
  try {
    const { name } = await get("device");
    toast(`${explain(refusal)} This device is already paired, as ${name}.`);
  } catch (error) {
    if (isUnpaired(error)) return signIn(enter, "Not paired", explain(refusal));
  }
  enter();
}

/** @param {string} secret It never leaves this browser. @param {() => void} enter */
export async function pair(secret, enter) {
  const tokenBytes = await sha256(`approvald pair token v1\n${secret}`);
  const [token, challenge] = [toHex(tokenBytes), await crypto.subtle.digest("SHA-256", tokenBytes)];
  /** @param {unknown} error */
  function failed(error) {
    if (error instanceof Refusal) return turnAway(error, enter);
    door("Not paired yet", h("p", { role: "alert" }, explain(error)), button("primary", "Try again", () => pair(secret, enter)));
  }
  try {
    await post("invitation", { token });
  } catch (error) {
    return failed(error);
  }
  const field = h("input", { type: "text", value: guessName(), autocomplete: "off" });
  const [create, problem] = step("Create a passkey", async () => {
    const name = field.value.trim() || guessName();
    if ([...name].length > MAX_NAME) throw new Error(`A name can have ${MAX_NAME} characters, and this one has ${[...name].length}.`);
    const { applicant, code } = await apply(secret, challenge, name);
    door("Waiting for the terminal", h("p", "", "If it asks, check that it shows this code."), h("p", "pairing-code", code));
    await post("pair", { token, applicant }, TERMINAL).then(() => {
      sessionStorage.removeItem(KEPT);
      enter();
    }, failed);
  });
  field.addEventListener("keydown", (event) => event.key === "Enter" && create.click());
  door(
    "Pair this device",
    h("p", "", "Its passkey will sign each change that you approve. The daemon never holds that key."),
    h("label", "field", "Name in the log", field),
    create,
    problem,
  );
  // Spares the person a passkey that nobody is left to enrol.
  for (await sleep(CHECK_EVERY); create.isConnected; await sleep(CHECK_EVERY)) {
    const error = await post("invitation", { token }).catch((error) => error);
    if (error instanceof Refusal && create.isConnected && !create.ariaBusy) return failed(error);
  }
}
