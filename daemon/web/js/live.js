// The stream of the daemon's state.

/** @import { State } from "./types.js" */
import { get, isUnpaired } from "./api.js";

/** The daemon sends something at least every 20 seconds, so a longer silence is a dead link. */
const SILENCE = 50_000;

/**
 * @param {(state: State) => void} onState
 * @param {() => void} onLost
 */
export function follow(onState, onLost) {
  /** @type {EventSource | undefined} */
  let source;
  let timer = 0;
  let failures = 0;
  let turn = new AbortController();

  function close() {
    source?.close();
    clearTimeout(timer);
  }

  function heard() {
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE);
  }

  function open() {
    close();
    heard();
    source = new EventSource("/api/events");
    source.onerror = lost;
    source.onmessage = (event) => {
      failures = 0;
      heard();
      onState(JSON.parse(event.data));
    };
  }

  function lost() {
    close();
    onLost();
    timer = setTimeout(open, Math.min(250 * 2 ** failures++, 10_000));
    get("device").catch((error) => isUnpaired(error) && location.reload());
  }

  // A browser gives one site six connections, so of all the hidden tabs only one keeps its stream.
  function takeTurn() {
    turn.abort();
    if (!document.hidden) return open();
    close();
    turn = new AbortController();
    const { signal } = turn;
    const hold = () => {
      open();
      return new Promise((release) => signal.addEventListener("abort", release));
    };
    navigator.locks.request("stream", { signal }, hold).catch((error) => signal.aborted || reportError(error));
  }

  document.addEventListener("visibilitychange", takeTurn);
  addEventListener("online", takeTurn);
  takeTurn();
}
