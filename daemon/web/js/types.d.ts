// What the daemon's routes send. Every text in them is already masked and escaped.

export interface Device {
  id: string;
  name: string;
  credential: string;
  log: string;
  home: string;
}

export type Delivery = "releases" | "applies" | "retry" | "stays";

export type Advice =
  | { state: "waiting" | "unavailable" }
  | { state: "given"; model: string; summary: string; modifies: string[]; risk: string; recommendation: string };

export interface Waiting {
  id: string;
  seq: number;
  delivery: Delivery;
  advice: Advice | null;
}

export interface AgentView {
  host: string;
  session: string;
  name: string;
  worktree: string;
  last_seen: number;
  confinement: string | null;
  frozen: boolean;
}

export interface State {
  now: number;
  grant_lifetime_ms: number;
  advised: boolean;
  frozen: boolean;
  problems: string[];
  agents: AgentView[];
  requests: Waiting[];
}

export interface Line {
  sign: "context" | "removed" | "added" | "remark";
  number: number | null;
  pieces: string[];
}

export interface HunkView {
  id: string;
  title: string;
  lines: Line[];
}

export interface FileView {
  path: string;
  hunks: HunkView[];
}

export interface PartView {
  text: string;
  after: string | null;
  within: string | null;
  risks: string[];
  targets: string[];
}

export interface Offer {
  label: string;
  decisions: Decision[];
}

export interface CardView {
  id: string;
  seq: number;
  time: number;
  topic: "edit" | "command" | "prompt" | "breach" | "unattributed";
  level: string;
  headline: string;
  agent: string | null;
  roles: string[];
  worktree: string;
  branch: string | null;
  tool: string;
  command: string;
  cwd: string;
  description: string | null;
  reasons: string[];
  parts: PartView[];
  files: FileView[];
  failure: string | null;
  masked: boolean;
  has_offers: boolean;
}

export interface Receipt {
  verdict: string;
  accepted: boolean;
  by: string | null;
  hunks: string[];
  progress: string;
  final: boolean;
}

export interface Entry {
  seq: number;
  time: number;
  label: string;
  tone: "" | "good" | "warn" | "bad" | "cold";
  summary: string;
  detailed: boolean;
}

export interface Section {
  count: number;
  entries: Entry[];
}

export interface Overview {
  refused: Section;
  ungranted: Section;
  put_back: Section;
  unwatched: Section;
  passes: number;
}

export interface History {
  entries: Entry[];
  next: number | null;
}

export interface Soundness {
  records: number;
  time: number;
  fault: string | null;
}

export interface Access {
  grants: { id: string; headline: string; worktree: string; approver: string; until: number; unspent: number }[];
  standing: { id: string; summary: string }[];
  approvers: { id: string; name: string; kind: string }[];
}

export type Lost = { type: "session"; session: string; since: number } | { type: "entry"; entry: string };

export interface SavedListing {
  sessions: { session: string; name: string; host: string; worktree: string; time: number; calls: number }[];
  entries: { id: string; time: number; cause: "discard" | "breach" | "replaced"; command: string; worktree: string; holds: string }[];
  count: number;
}

export interface SavedPreview {
  plan: string;
  calls: { entry: string; time: number; command: string }[];
  files: { path: string; state: "missing" | "overwritten" | "edited_since"; later_versions: number }[];
  tips: string[];
  problems: string[];
  diffs: FileView[];
  remarks: string[];
}

export type Decision =
  | { decision: "approve"; request: string; hunks: string[]; until: number }
  | { decision: "deny"; request: string; note: string | null; parts: number[] }
  | { decision: "keep"; request: string; hunks: string[] }
  | { decision: "restore"; request: string; note: string | null }
  | { decision: "revoke"; id: string }
  | { decision: "put_back"; lost: Lost; plan: string }
  | { decision: "thaw"; session: string | null }
  | { decision: "standing"; id: string; standing: object };
