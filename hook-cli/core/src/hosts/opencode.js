// approvald's plugin for OpenCode. `approvald setup` writes this file, and `approvald uninstall` removes it.
import { spawn } from "node:child_process";
import { homedir } from "node:os";

const [PROGRAM, ...ARGS] = ["approvald-hook"];

/** @param {string} word */
const fromHome = (word) => (word.startsWith("~/") ? homedir() + word.slice(1) : word);

/** @typedef {{ tool?: string, sessionID: string, callID?: string, args?: unknown }} Input */
/** @typedef {{ args?: unknown, output?: string, content?: { type: string, text: string }[] }} Output */

/**
 * Resolves to a notice for the agent, often empty. Rejects unless the hook exits with 0.
 * @param {object} payload
 * @returns {Promise<string>}
 */
function runHook(payload) {
  return new Promise((resolve, reject) => {
    const hook = spawn(fromHome(PROGRAM), ARGS.map(fromHome));
    let notice = "";
    let reason = "";
    /** @param {unknown} cause */
    const fail = (cause) =>
      reject(new Error(reason.trim() || `approvald failed (${cause}). Ask the user to run \`approvald doctor\`.`));
    hook.on("error", fail).on("close", (code, signal) => (code === 0 ? resolve(notice) : fail(signal ?? code)));
    hook.stdout.setEncoding("utf8").on("data", (text) => (notice += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => (reason += text));
    // A hook that stops reading says why with its exit code.
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/**
 * Resolves to the notice to wake an idle agent with, once one of its parked calls is answered. Empty if there is none.
 * @param {object} payload
 * @returns {Promise<string>}
 */
function awaitNews(payload) {
  return new Promise((resolve) => {
    const hook = spawn(PROGRAM, [...ARGS, "--wake", "yes"]);
    let notice = "";
    hook.on("error", () => resolve("")).on("close", (code) => resolve(code === 2 ? notice : ""));
    hook.stderr.setEncoding("utf8").on("data", (text) => (notice += text));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/** @param {{ directory: string, client: { session: { promptAsync: (request: object) => Promise<unknown> } } }} context */
export const Approvald = async ({ directory, client }) => {
  /** The session that each subagent's own descends from. @type {Map<string, string>} */
  const roots = new Map();
  /** @type {Map<string, string>} */
  const agentTypes = new Map();
  /** The agent and model of each session's last prompt, which a wake-up keeps. @type {Map<string, object>} */
  const manners = new Map();

  /** @type {(event: string, input: Input, output?: Output) => Promise<string>} */
  const send = (event, input, output) =>
    runHook({
      hook_event_name: event,
      directory,
      parent_agent_id: roots.get(input.sessionID),
      agent_type: agentTypes.get(input.sessionID),
      input,
      output,
    });
  /** Only a call that is yet to run can be blocked. @type {(event: string, input: Input) => Promise<string>} */
  const report = (event, input) => send(event, input).catch(() => "");

  /** @param {string} sessionID */
  async function wake(sessionID) {
    const text = await awaitNews({ hook_event_name: "session.idle", directory, input: { sessionID } });
    if (!text) return;
    const body = { ...manners.get(sessionID), parts: [{ type: "text", text }] };
    await client.session.promptAsync({ path: { id: sessionID }, body });
  }

  return {
    /** @type {(input: Input, output: Output) => Promise<void>} */
    "tool.execute.before": async (input, output) => {
      const reply = await send("tool.execute.before", input, { args: output.args });
      // A shell call that is to be confined comes back with the wrapper's line before it.
      if (reply.startsWith("{") && output.args) Object.assign(output.args, JSON.parse(reply));
    },
    /** @type {(input: Input, output?: Output) => Promise<void>} */
    "tool.execute.after": async (input, output) => {
      const notice = await report("tool.execute.after", input);
      if (!notice || !output) return;
      if (output.content) output.content.push({ type: "text", text: notice });
      else output.output = `${output.output ?? ""}\n\n${notice}`;
    },
    /** @type {(input: { sessionID: string, agent?: string, model?: object }) => Promise<void>} */
    "chat.message": async ({ sessionID, agent, model }) => {
      manners.set(sessionID, { agent, model });
      if (agent && roots.has(sessionID)) agentTypes.set(sessionID, agent);
    },
    /** @type {(input: { event: { type: string, properties: Record<string, any> } }) => Promise<void>} */
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties;
      if (type === "session.created" && info.parentID) {
        roots.set(info.id, roots.get(info.parentID) ?? info.parentID);
      } else if (type === "message.part.updated" && part.type === "tool" && part.state.status === "error") {
        await report("tool.failed", { tool: part.tool, sessionID: part.sessionID, callID: part.callID });
      } else if (type === "session.idle" && roots.has(sessionID)) {
        await report(type, { sessionID });
      } else if (type === "session.idle") {
        // Not awaited: the answer may be hours away.
        wake(sessionID).catch(() => undefined);
      }
    },
  };
};
