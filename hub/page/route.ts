// The page's place is in the URL's fragment, such as #/runs/NAME/timeline?view=0,5000.
import { type Query, withQuery } from "./api";
import type { Settings, Where } from "./types";

/** What a view is given. Its signal tells when the user has left it. */
export interface Context {
  path: string[];
  query: URLSearchParams;
  signal: AbortSignal;
  hub: Settings;
  isOperator: boolean;
}

export function currentPlace(): Pick<Context, "path" | "query"> {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const decode = (name: string): string => {
    try {
      return decodeURIComponent(name);
    } catch {
      return name;
    }
  };
  return { path: path.split("/").map(decode), query: new URLSearchParams(query.join("?")) };
}

export function runLink(run: string, tab = "", query?: Query): string {
  return withQuery(`#/runs/${encodeURIComponent(run)}${tab && `/${tab}`}`, query);
}

export function timelineLink(run: string, where: Partial<Where>): string {
  const { process, name, start_ns: start, duration_ns: duration } = where;
  return runLink(run, "timeline", { process, name, start, duration });
}

/** Makes the URL say what the view now shows, with no new entry in the history. */
export function remember(context: Context, query: Query): void {
  const path = `#/${context.path.map(encodeURIComponent).join("/")}`;
  // The user may have left a moment ago, before the view has been told.
  if (context.signal.aborted || currentPlace().path.join("/") !== context.path.join("/")) return;
  history.replaceState(null, "", withQuery(path, query));
}

export function reloadView(): void {
  window.dispatchEvent(new Event("hashchange"));
}

export function numberIn(query: URLSearchParams, key: string): number | undefined {
  const number = Number(query.get(key) || Number.NaN);
  return Number.isFinite(number) ? number : undefined;
}
