// What the server sends, by the path under /api that sends it.

interface Replies {
  about: About;
  fabric: { map?: FabricMap; uplinks: Record<string, number> | null; note?: string };
  states: { version: string; letters: string };
  jobs: Rows<Job>;
  job: Explanation;
  history: Sums;
  nodes: Queue;
  clusters: { clusters: Cluster[]; note?: string };
  batches: Rows<{ id: string; created: string; items: number; command: string }>;
  batch: BatchStatus;
}

interface Rows<Row> { rows: Row[]; total: number }

interface About { cluster: string; user: string; dir: string; profiles: string[]; foreign: boolean }

interface FabricMap {
  version: string; switches: number; cables: number; unnamed: boolean;
  names: string[]; gbps: number[]; speeds: string[];
  groups: Group[]; roots: number[]; degraded: Cable[];
}

interface Group {
  name: string; parent: number; children?: number[]; first: number; end: number;
  uplink_gbps: number; switches: number; speed: string;
}

interface Cable { host: number; group: number; from: string; to: string; rate: string; expected: string }

interface Job { id: string; label: string; name: string; user: string; state: string; qos: string; nodes: number }

interface Explanation {
  job: string; state?: string; reason?: string; planned_start?: string; no_placement?: string;
  summary: string; node_list: string; hosts: string[] | null; shadow_hosts: string[] | null; bottleneck: string;
  placement?: { started: string; traffic?: string; chosen?: Candidate; runners_up?: Candidate[]; shadow?: Candidate & { nodes: string } };
}

interface Candidate { where: string; leaves: number; gbps: number; bottleneck: string; cost: Record<string, number> }

interface Sums { since: string; step_s: number; step_count: number; steps: Totals[]; levels: Totals[] }

interface Totals {
  from: string; level: number; jobs: number; gbps: number; asked_gbps: number; short: number;
  shadow_jobs: number; stock_gbps: number; shadow_gbps: number;
}

interface Queue { nodes: Rows<QueueNode>; counts: Record<string, number>; thresholds: Record<string, number> }

interface QueueNode {
  name: string; rank?: number; alive: boolean; held?: string[]; age_s: number | null; kind?: string;
  load: Record<string, number | null>; scores: Record<string, number | null>; strength: number | null;
}

interface Cluster { name: string; local: boolean; state: string; why?: string; capacity?: Capacity }

interface Capacity {
  groups: { nodes: number }[] | null; queued_cpus: number; software: Record<string, string[]> | null;
  totals: Record<string, { amount: number; used: number }>;
  bandwidth: { nodes: number; gbps: number }[] | null;
  links: Record<string, { gbps: number; latency_ms: number; source: string }>;
}

interface Receipt { id: string; submitted: number; left: number; warnings?: string[] }

interface BatchStatus {
  id: string; items: number; items_done: number; subtasks: number;
  states: Record<string, number>; reasons?: Record<string, number>; warnings?: string[];
  failures: { subtask: number; first: number; last: number; job: string; why: string }[];
}
