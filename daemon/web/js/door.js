// What a browser sees before it is paired: the pairing form, or the way to sign in again.

/** @import { Child } from "./dom.js" */
import { post } from "./api.js";
import { button, byId, explain, fill, h } from "./dom.js";
import { prove, sha256, toBase64, toHex } from "./passkey.js";

/** The COSE algorithms that the log can verify. */
const ALGORITHMS = [-7, -8, -257];

/** @param {string} title @param {Child[]} content */
export function door(title, ...content) {
  fill(byId("app"), h("main", "door", h("img", { src: "/icon.svg", alt: "", width: 64, height: 64 }), h("h1", "", title), content));
}

function pairAgain() {
  return h("p", "", "Run ", h("code", "", "approvald pair"), " on the machine with your agents, and open the link that it shows.");
}

/** @param {string} label @param {() => Promise<void>} action @returns {[HTMLButtonElement, HTMLElement]} */
function step(label, action) {
  const problem = h("p", { className: "bad", role: "alert" });
  const attempt = () => {
    fill(problem);
    return action().catch((error) => fill(problem, explain(error)));
  };
  return [button("primary", label, attempt), problem];
}

export function cannotCarryPasskeys() {
  door(
    "Passkeys do not work here",
    h("p", "", "They need a browser that supports them, and either HTTPS with a host name or ", h("code", "", "localhost"), "."),
    h("p", "", "Set ", h("code", "", "public_url"), " to the address of an HTTPS proxy, such as Tailscale's."),
  );
}

/** @param {() => void} enter */
export function signIn(enter) {
  const again = step("Sign in with a passkey", async () => {
    /** @type {string} */
    const challenge = await post("challenge");
    await post("sign-in", { challenge, ...(await prove(`approvald sign-in v1\n${challenge}`)) });
    enter();
  });
  door("This device is not paired", pairAgain(), h("p", "quiet", "Paired it before?"), ...again);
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
 * A new passkey, bound to the link's secret for `approvald pair` to check.
 * @param {string} secret @param {ArrayBuffer} token @param {string} name
 */
async function apply(secret, token, name) {
  /** @type {PublicKeyCredentialCreationOptions} */
  const publicKey = {
    challenge: await crypto.subtle.digest("SHA-256", token),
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

/** @param {string} secret From the link's fragment. It never leaves this page. @param {() => void} enter */
export async function pair(secret, enter) {
  const tokenBytes = await sha256(`approvald pair token v1\n${secret}`);
  const token = toHex(tokenBytes);
  /** @param {unknown} error */
  const failed = (error) => door("Not paired", h("p", { role: "alert" }, explain(error)), pairAgain());
  try {
    await post("invitation", { token });
  } catch (error) {
    return failed(error);
  }
  const name = h("input", { type: "text", value: guessName(), maxLength: 60, autocomplete: "off" });
  const [create, problem] = step("Create a passkey", async () => {
    const { applicant, code } = await apply(secret, tokenBytes, name.value.trim() || guessName());
    door("Waiting for the terminal", h("p", "", "If it asks, check that it shows this code."), h("p", "pairing-code", code));
    await post("pair", { token, applicant }).then(enter, failed);
  });
  name.addEventListener("keydown", (event) => event.key === "Enter" && create.click());
  door(
    "Pair this device",
    h("p", "", "Its passkey will sign each change that you approve. The daemon never holds that key."),
    h("label", "field", "Name in the log", name),
    create,
    problem,
  );
}
