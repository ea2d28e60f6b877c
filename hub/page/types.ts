// What the API returns. docs/hub-api.md describes it.

export type Kind =
  | "scope"
  | "step"
  | "operator"
  | "python"
  | "runtime"
  | "collective"
  | "kernel"
  | "communication"
  | "copy"
  | "memset"
  | "marker"
  | "counter";

export interface Settings {
  version: string;
  logdir: string;
  targets: string[];
  max_upload_bytes: number;
  every_s: number | null;
  sample: number | null;
  keep_age_s: number | null;
  keep_bytes: number | null;
}

export interface Session {
  user: string;
  role: "nobody" | "viewer" | "operator";
  takes_tokens: boolean;
  hub: Settings | null;
}

export interface Recorder {
  bytes: number;
  overhead_limit: number;
  shed: string[];
  rules: string[];
  before_ns: number;
  after_ns: number;
  interval_ns: number;
  fired: number;
  suppressed: number;
  discarded: number;
}

export interface LiveProcess {
  id: string;
  name: string;
  host: string;
  pid: number | null;
  rank: number | null;
  job: string;
  command: string;
  labels: Record<string, string>;
  sources: string[];
  /** The sources that can trace a device, with what each has found. */
  devices: Record<string, string>;
  flight_recorder: Recorder | null;
  state: "idle" | "recording" | "uncollected" | "unreachable";
  detail: string;
}

export interface Source {
  name: string;
  available: boolean;
  default: boolean;
  detail: string;
}

export interface Fleet {
  targets: string[];
  revision: string;
  error?: string | null;
  sources?: Source[];
  processes?: LiveProcess[];
}

export interface CaptureTarget {
  id: string;
  name: string;
  state: string;
  bytes: number;
  events: number;
  error: string;
  warnings: string[];
}

export interface Capture {
  id: string;
  user: string;
  run: string | null;
  state: "running" | "saved" | "partial" | "failed" | "cancelled";
  since_recording_ms: number | null;
  duration_ms: number;
  steps: number;
  from_ring: boolean;
  counts: Record<string, number>;
  targets?: CaptureTarget[];
}

export interface Incident {
  run: string;
  state: "saving" | "saved" | "partial" | "failed" | "unreadable";
  written_unix_ms: number;
  job: string;
  host: string;
  duration_ns: number;
  traces: number;
  finding: { text: string; evidence: string } | null;
  trigger_count: number;
  triggers: { process: string; kind: string; rule: string; text: string; unix_ms: number }[];
  problem_count: number;
  problems: string[];
}

export interface Watch {
  watched: number;
  unreachable: number;
  suppressed: number;
  discarded: number;
  troubles: { unix_ms: number; message: string }[];
}

export interface IncidentList {
  watch: Watch | null;
  total: number;
  incidents: Incident[];
}

export interface RunRow {
  name: string;
  modified_unix_ms: number;
  bytes: number;
  process_count: number;
  summarised_count: number;
  recorded_events: number;
  lost_events: number;
  host_count: number;
  hosts: string[];
  jobs: string[];
  commands: string[];
  owners: string[];
  first_file: string | null;
  labels: string[];
  pinned: boolean;
  has_triggers: boolean;
  problem_count: number;
  problems: string[];
}

export interface RunList {
  runs: RunRow[];
  matches: number;
  total: number;
  bytes: number;
}

export interface Track {
  name: string;
  style: "steps" | "stream" | "markers" | "thread" | "async" | "counter";
  id: string;
  device: number | null;
  depths: number;
  events: number;
  min?: number | null;
  max?: number | null;
}

export interface Process {
  name: string;
  host: string;
  pid: number;
  rank: number | null;
  command: string;
  file: string;
  events: number;
  start_ns: number;
  end_ns: number;
  clock_error_ns: number | null;
  track_count: number;
  first_track: Track | null;
}

export interface Run extends RunRow {
  state: "indexing" | "analysing" | "ready";
  progress: number;
  revision: string;
  files: { name: string; bytes: number }[];
  duration_ns: number;
  aligned_by_start: boolean;
  processes: Process[];
}

export interface Picture {
  from_ns: number;
  pixel_ns: number;
  names: [name: string, kind: Kind, matches: boolean][];
  rows: {
    process: number;
    track: number;
    depth: number;
    cells?: number[];
    numbers?: (number | null)[];
    samples?: (number | null)[];
  }[];
}

export interface SlicePlace {
  process: number;
  id: number;
  track: number;
  depth: number;
  name: string;
  kind: Kind;
  start_ns: number;
  duration_ns: number;
}

export interface Slice extends SlicePlace {
  self_ns: number;
  step: number | null;
  unfinished: boolean;
  operator: string;
  args: [string, string][];
  inside: SlicePlace[];
  launch: (SlicePlace & { inside: SlicePlace[] }) | null;
  arrows: { from: SlicePlace; to: SlicePlace }[];
}

export interface NameTotals {
  name: string;
  kind: Kind;
  calls: number;
  total_ns: number;
  self_ns: number;
  max_ns: number;
}

export interface Totals {
  slices: number;
  names: number;
  rows: (NameTotals & { min_ns: number })[];
}

export interface TableRow extends NameTotals {
  async: boolean;
  device_ns: number;
  max_process: number;
  launched_by: string;
}

export interface Where {
  process: number;
  name?: string;
  start_ns?: number;
  duration_ns?: number;
}

export interface Finding {
  id: string;
  text: string;
  evidence: string;
  other_processes: number;
  where: Where;
}

export interface DeviceTime {
  id: number;
  name: string;
  span_ns: number;
  compute_ns: number;
  communication_ns: number;
  copies_ns: number;
  idle_ns: number;
  idle_by_reason_ns: Record<string, number>;
}

export interface SourceReport {
  name: string;
  dropped: number | null;
  rejected: number;
  overwritten: number;
}

export interface Summary {
  events: number;
  steps: { name: string; count: number; p50_ns: number; max_ns: number }[];
  devices: DeviceTime[];
  losses: string[];
  report: { sources: SourceReport[] } | null;
}

export type HeatCell = [start: number, duration: number, inCollectives: number, number: number | null];

export interface HeatMap {
  first_number: number | null;
  steps: number;
  steps_in_column: number;
  rows: { process: number; cells: (HeatCell | null)[] }[];
}

export interface Overview {
  findings: Finding[];
  stragglers: {
    method: "collectives" | "replicas";
    processes: { name: string; verdict: "straggler" | "uncertain" | "normal"; delay: number }[];
    warnings: string[];
  } | null;
  stragglers_error: string | null;
  heat_map: HeatMap | null;
  summaries: Summary[];
}

export interface Frame {
  parent: number;
  name: string;
  kind: Kind;
  calls: number;
  host_ns: number;
  device_ns: number;
}

export interface Change {
  verdict: "slower" | "faster" | "noise" | "uncertain";
  before_ns: number;
  after_ns: number;
  effect_ns: number;
  margin_ns: number | null;
}

export interface Comparison {
  per: "step" | "call" | "trace";
  whole: Change;
  changes: (Change & { name: string; kind: Kind })[];
  missing: string[];
}

export interface JournalEntry {
  unix_ms: number;
  user: string;
  action: string;
  run: string;
  detail: string;
  processes: string[];
}
