// What a browser sees before it is paired: the way to sign in again, and the frame of the pairing form.

/** @import { Child } from "./dom.js" */
import { post } from "./api.js";
import { button, byId, explain, fill, h } from "./dom.js";
import { prove, sha256 } from "./passkey.js";

/** The daemon takes a challenge for two minutes. */
const CHALLENGE_EVERY = 60_000;

/** @param {string} title @param {Child[]} content */
export function door(title, ...content) {
  fill(byId("app"), h("main", "door", h("img", { src: "/icon.svg", alt: "", width: 64, height: 64 }), h("h1", "", title), content));
}

function pairAgain() {
  return h("p", "", "Run ", h("code", "", "approvald pair"), " on the machine with your agents, and open the link that it shows.");
}

/** @param {string} label @param {() => Promise<void>} action @returns {[HTMLButtonElement, HTMLElement]} */
export function step(label, action) {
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

/** @param {() => void} enter @param {string} [title] @param {string} [why] */
export function signIn(enter, title = "This device is not paired", why) {
  async function fetchChallenge() {
    /** @type {string} */
    const challenge = await post("challenge");
    return { challenge, digest: await sha256(`approvald sign-in v1\n${challenge}`), made: Date.now() };
  }
  /** Fetched ahead, so that the prompt starts within the tap. @type {Awaited<ReturnType<typeof fetchChallenge>> | undefined} */
  let ready;
  const prepare = () => fetchChallenge().then((fresh) => (ready = fresh), () => (ready = undefined));
  const [again, problem] = step("Sign in with a passkey", async () => {
    const { challenge, digest } = ready && Date.now() - ready.made < 1.5 * CHALLENGE_EVERY ? ready : await fetchChallenge();
    const assertion = await prove(digest);
    await post("sign-in", { challenge, ...assertion }).catch(async (error) => {
      await prepare();
      throw error;
    });
    enter();
  });
  const timer = setInterval(() => (again.isConnected ? prepare() : clearInterval(timer)), CHALLENGE_EVERY);
  prepare();
  door(title, why && h("p", { role: "alert" }, why), pairAgain(), h("p", "quiet", "Paired it before?"), again, problem);
}
