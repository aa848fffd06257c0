// What the daemon's routes send. Every text in them is already masked and escaped.

export interface Device {
  /** Only at a hub. */
  team?: { id: string; person: string };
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

export interface Label {
  /** Exact, and so never to be shown. */
  session: string;
  name: string;
  colour: number;
  task: string | null;
}

export interface Tally {
  needs_quorum: boolean;
  signed: string[];
  needed: string;
  waits_for: string[];
}

export interface Waiting {
  team: Tally | null;
  id: string;
  seq: number;
  delivery: Delivery;
  advice: Advice | null;
  worktree: string;
  askers: Label[];
  awaits_trust?: boolean;
  resume: string | null;
  failure: string | null;
}

export interface AgentView extends Label {
  host: string;
  worktree: string;
  last_seen: number;
  confinement: string | null;
  frozen: boolean;
}

export interface State {
  version: number;
  now: number;
  grant_lifetime_ms: number;
  advised: boolean;
  frozen: boolean;
  away: { since: number; until: number | null } | null;
  halted: string | null;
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
  topic: "edit" | "command" | "prompt" | "breach" | "unattributed" | "vouch";
  team?: { machine?: string; owner?: string; withheld?: boolean };
  level: string;
  headline: string;
  delivery: Delivery;
  agent: string | null;
  label: Label | null;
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
  failed: boolean;
}

export interface Recap {
  id: string;
  seq: number;
  receipt: Receipt | null;
  proof: string | null;
  answered: number | null;
  note: string | null;
  files: { path: string; hunks: number; accepted: number }[];
  made: number | null;
}

export interface Entry {
  seq: number;
  time: number | null;
  label: string;
  tone: "" | "good" | "warn" | "bad" | "cold";
  summary: string;
  detailed: boolean;
  agent: Label | null;
  worktree: string | null;
  request: Recap | null;
  endorsement: { by: string; time: number } | null;
}

export interface Section {
  count: number;
  entries: Entry[];
}

export interface Overview {
  approved: Section;
  denied: Section;
  refused: Section;
  ungranted: Section;
  put_back: Section;
  adopted: Section;
  unwatched: Section;
  unreadable: Section;
  passes: number;
}

export interface Happening {
  time: number;
  kind: "waits" | "ran" | "approved" | "denied" | "refused" | "changed" | "saved" | "closed";
  what: string;
  how: string;
  request?: string;
  record?: number;
  saved?: string;
}

export interface Story {
  agent: { session: string } | null;
  host: string | null;
  worktree: string;
  live: boolean;
  last_seen: number;
  resume: string | null;
  routine: { commands: number; edits: number; others: number; programs: [string, number][]; files: string[] };
  happenings: Happening[];
  omitted: number;
}

export interface Summary {
  stories: Story[];
}

export interface Unsigned {
  worktree: string;
  decision: Decision;
  changes: number;
  files: FileView[];
  undone: { path: string; lines: { sign: Line["sign"]; text: string }[] }[];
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
  grants: {
    id: string;
    headline: string;
    command: string;
    worktree: string;
    agent: Label | null;
    approver: string;
    signed: number | null;
    until: number;
    unspent: number;
  }[];
  standing: { id: string; summary: string; approver: string; agent: Label | null; takes: string[] }[];
  approvers: {
    id: string;
    name: string;
    kind: string;
    enrolled: number | null;
    last_signed: number | null;
    last_seen: number | null;
    last_ssh_key: boolean;
    takes: string[];
  }[];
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
  | { decision: "endorse"; changes: string[] }
  | { decision: "revoke"; id: string }
  | { decision: "put_back"; lost: Lost; plan: string }
  | { decision: "thaw"; session: string | null }
  | { decision: "standing"; id: string; standing: object };
