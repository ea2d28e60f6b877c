// Calls the hub. Paths are relative, so the page works under any prefix.

export type Query = Record<string, string | number | null | undefined>;

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const UNREACHABLE = "The hub does not answer. It may have stopped, or the way to it is broken.";

/** Leaves out what is empty. */
export function withQuery(path: string, query: Query = {}): string {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== null && value !== "")
    .map(([key, value]) => `${key}=${encodeURIComponent(String(value)).replaceAll("%2C", ",")}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

export function runPath(run: string, ...rest: string[]): string {
  return ["api/runs", ...[run, ...rest].map(encodeURIComponent)].join("/");
}

/** The value in a response's text. It throws the hub's error, or a proxy's. */
export function parseReply<T>(status: number, text: string): T {
  let reply: unknown;
  try {
    reply = JSON.parse(text);
  } catch {
    throw new ApiError(`The answer had status ${status}, and was not the hub's.`, status);
  }
  if (status === 200) return reply as T;
  throw new ApiError((reply as { error?: string }).error ?? `The answer had status ${status}.`, status);
}

async function call<T>(url: string, init: RequestInit): Promise<T> {
  let status: number;
  let text: string;
  try {
    const response = await fetch(url, init);
    status = response.status;
    text = await response.text();
  } catch {
    init.signal?.throwIfAborted();
    throw new ApiError(UNREACHABLE, 0);
  }
  init.signal?.throwIfAborted();
  if (status === 401 && url !== "api/session") window.dispatchEvent(new Event("loggedout"));
  return parseReply<T>(status, text);
}

export function get<T>(path: string, query?: Query, signal?: AbortSignal): Promise<T> {
  return call<T>(withQuery(path, query), { signal });
}

export function send<T>(method: "POST" | "PATCH" | "DELETE", path: string, body: object = {}): Promise<T> {
  return call<T>(path, { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Repeats a task until the signal, except while the tab is hidden. Returns a function that runs it at once. */
export function poll(
  signal: AbortSignal,
  milliseconds: number,
  task: () => Promise<void>,
  onOutcome: (error: unknown) => void,
): () => void {
  let wake = (): void => {};
  let due = true;
  const hurry = (): void => {
    due = true;
    wake();
  };
  document.addEventListener("visibilitychange", hurry, { signal });
  void (async () => {
    while (!signal.aborted) {
      if (due || !document.hidden) {
        due = false;
        const error = await task().then(
          () => null,
          (thrown: unknown) => thrown,
        );
        if (!signal.aborted) onOutcome(error);
      }
      if (due) continue;
      await new Promise<void>((resolve) => {
        wake = resolve;
        setTimeout(resolve, milliseconds);
      });
    }
  })();
  return hurry;
}
