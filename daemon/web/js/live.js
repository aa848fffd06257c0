// Follows the daemon's state: by a stream, and by long polls where a proxy holds the stream back.

/** @import { State } from "./types.js" */
import { get, isUnpaired, PATIENCE, sleep } from "./api.js";

/** The daemon sends something, and answers a poll, at least this often. */
const BEAT = 5000;

/** How long a stream may be silent before its first event, and after it. */
const [HELD_BACK, DEAD] = [3000, 2.4 * BEAT];

/** After this many polls with no news the whole state is asked for, since a request can go stale unannounced. */
const QUIET_POLLS = 4;

/** Resolves when the stream fails or falls silent, to whether it ever worked. @param {(state: State) => void} onState @param {AbortSignal} signal */
function stream(onState, signal) {
  return new Promise((resolve) => {
    const source = new EventSource("/api/events");
    let [worked, timer] = [false, setTimeout(end, HELD_BACK)];
    function end() {
      source.close();
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(worked);
    }
    function heard() {
      clearTimeout(timer);
      [worked, timer] = [true, setTimeout(end, DEAD)];
    }
    signal.addEventListener("abort", end);
    source.onerror = end;
    source.addEventListener("beat", heard);
    source.onmessage = (event) => {
      heard();
      onState(JSON.parse(event.data));
    };
  });
}

/** Goes on until a poll fails. @param {(state: State) => void} onState @param {AbortSignal} signal */
async function poll(onState, signal) {
  for (let after = "", quiet = QUIET_POLLS; !signal.aborted; ) {
    /** @type {State | null} */
    const state = await (quiet < QUIET_POLLS ? get("state", { after }, BEAT + PATIENCE) : get("state"));
    quiet = state ? 0 : quiet + 1;
    if (!state || signal.aborted) continue;
    after = String(state.version);
    onState(state);
  }
}

/**
 * @param {(state: State) => void} onState
 * @param {() => void} onLost
 */
export function follow(onState, onLost) {
  let turn = new AbortController();
  let failures = 0;

  /** @param {State} state */
  function take(state) {
    failures = 0;
    onState(state);
  }

  /** @param {AbortSignal} signal */
  async function keepUp(signal) {
    while (!signal.aborted) {
      if ((await stream(take, signal)) && !signal.aborted) onLost();
      try {
        await poll(take, signal);
      } catch (error) {
        if (isUnpaired(error)) return location.reload();
        if (!signal.aborted) onLost();
        await sleep(Math.min(250 * 2 ** failures++, BEAT));
      }
    }
  }

  // A browser gives one site six connections, so of all the hidden tabs only one keeps its link.
  function takeTurn() {
    turn.abort();
    turn = new AbortController();
    const { signal } = turn;
    const following = document.hidden ? navigator.locks.request("stream", { signal }, () => keepUp(signal)) : keepUp(signal);
    following.catch((error) => signal.aborted || reportError(error));
  }

  document.addEventListener("visibilitychange", takeTurn);
  addEventListener("online", takeTurn);
  takeTurn();
}
