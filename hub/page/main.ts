// The frame around every view: the login, the navigation and the choice of view.
import { get, send } from "./api";
import { button, fill, h } from "./parts/dom";
import { attempt, emptyState, errorState, hideTooltip } from "./parts/feedback";
import { toggleTheme } from "./parts/theme";
import { type Context, currentPlace } from "./route";
import type { Session, Settings } from "./types";
import { showActivity } from "./views/activity";
import { showFleet } from "./views/fleet";
import { showIncidents } from "./views/incidents";
import { showKeys } from "./views/keys";
import { loginForm } from "./views/login";
import { showRun } from "./views/run";
import { showRuns } from "./views/runs";

const SECTIONS = { fleet: "Fleet", incidents: "Incidents", runs: "Runs", activity: "Activity" };

function topBar(session: Session, hub: Settings): HTMLElement {
  const logOut = () => attempt(() => send("DELETE", "api/session").then(() => location.reload()));
  return h(
    "header",
    "top",
    h(
      "a",
      { className: "brand", href: "#/", title: `Version ${hub.version}` },
      h("img", { src: "icon.svg", alt: "" }),
      "fleetprof",
    ),
    h(
      "nav",
      { ariaLabel: "Sections" },
      Object.entries(SECTIONS).map(([id, title]) => h("a", { href: `#/${id}` }, title)),
    ),
    h("span", { className: "logdir", title: "The logdir" }, hub.logdir),
    session.user !== "local" && h("span", "chip", `${session.user} · ${session.role}`),
    button({ icon: "keyboard", title: "Keys", quiet: true }, showKeys),
    button({ icon: "theme", title: "Light or dark", quiet: true }, toggleTheme),
    session.takes_tokens && button({ label: "Log out", quiet: true }, logOut),
  );
}

async function showView(main: HTMLElement, context: Context): Promise<void> {
  const [section, run] = context.path;
  if (section === "fleet") return showFleet(main, context);
  if (section === "incidents") return showIncidents(main, context);
  if (section === "runs") return run ? showRun(main, context, run) : showRuns(main, context);
  if (section === "activity") return showActivity(main, context);
  fill(main, emptyState("There is no such page", h("a", { href: "#/" }, "Go to the start")));
}

function listenForKeys(): void {
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
    if (typing || event.ctrlKey || event.metaKey || document.querySelector("dialog")) return;
    if (event.key === "?") showKeys();
    if (event.key !== "/") return;
    event.preventDefault();
    const search = document.querySelector<HTMLInputElement>("input[type=search]");
    search?.focus();
    search?.select();
  });
}

async function start(): Promise<void> {
  const session = await get<Session>("api/session");
  const { hub } = session;
  if (!hub) return fill(document.body, loginForm(session));
  const bar = topBar(session, hub);
  let leaving = new AbortController();
  const navigate = (): void => {
    if (!currentPlace().path[0]) history.replaceState(null, "", hub.targets.length > 0 ? "#/fleet" : "#/runs");
    leaving.abort();
    leaving = new AbortController();
    hideTooltip();
    const context = { ...currentPlace(), signal: leaving.signal, hub, isOperator: session.role === "operator" };
    for (const link of bar.querySelectorAll<HTMLAnchorElement>("nav a")) {
      const isHere = link.hash === `#/${context.path[0]}`;
      link.ariaCurrent = isHere ? "page" : null;
      if (isHere) document.title = `${context.path[1] ?? link.text} · fleetprof`;
    }
    const main = h("main");
    document.querySelector("main")?.replaceWith(main);
    showView(main, context).catch((error: unknown) => fill(main, errorState(error)));
  };
  fill(document.body, bar, h("main"));
  window.addEventListener("hashchange", navigate);
  window.addEventListener("loggedout", () => location.reload(), { once: true });
  listenForKeys();
  navigate();
}

start().catch((error: unknown) =>
  fill(
    document.body,
    errorState(error, () => location.reload()),
  ),
);
