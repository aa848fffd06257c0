// An MCP server on standard input and output, with one tool.
import process from "node:process";
import { createInterface } from "node:readline";

const echo = {
  name: "echo",
  description: "Repeats a text",
  annotations: { readOnlyHint: true },
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "demo", version: "1" },
    },
    "tools/list": { tools: [echo] },
    "tools/call": { content: [{ type: "text", text: `echoed ${params?.arguments?.text}` }] },
  }[method];
  const body = result ? { result } : { error: { code: -32601, message: "no such method" } };
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...body })}\n`);
}
