// What can be done to a run, in the list and on its own page.
import { get, runPath, send, withQuery } from "../api";
import { bytes, processes } from "../format";
import { button, type Child, downloadLink, fill, h, select } from "../parts/dom";
import { attempt, loadingState, messageOf, notice, showDialog } from "../parts/feedback";
import type { Run, RunRow } from "../types";

function editLabels(run: RunRow, onChange: () => void): void {
  const input = h("input", { type: "text", value: run.labels.join(", "), placeholder: "baseline, incident 4711" });
  const save = (): Promise<void> => {
    const labels = [...new Set(input.value.split(",").map((label) => label.trim()))].filter(Boolean);
    return send("PATCH", runPath(run.name), { labels }).then(onChange);
  };
  showDialog(`Label ${run.name}`, h("label", "field", "Labels, with commas between", input), {
    label: "Save",
    run: save,
  });
}

function confirmDeletion(run: RunRow, onDeleted: () => void): void {
  const what = h(
    "p",
    "",
    `This removes its whole folder from the logdir: ${processes(run.process_count)}, ${bytes(run.bytes)}. It cannot be undone.`,
  );
  showDialog(`Delete ${run.name}?`, what, {
    label: "Delete",
    danger: true,
    run: () => send("DELETE", runPath(run.name)).then(onDeleted),
  });
}

export function editButtons(run: RunRow, onChange: () => void, onDeleted: () => void): Child {
  const pin = () => attempt(() => send("PATCH", runPath(run.name), { pinned: !run.pinned }).then(onChange));
  const look = (verb: string) => ({ name: `${verb} ${run.name}`, title: verb, quiet: true });
  const remove = button({ icon: "trash", ...look("Delete") }, () => confirmDeletion(run, onDeleted));
  if (run.pinned) Object.assign(remove, { disabled: true, title: "A pinned run cannot be deleted" });
  return [
    button({ icon: "pin", ...look("Pin"), pressed: run.pinned }, pin),
    button({ icon: "tag", ...look("Label") }, () => editLabels(run, onChange)),
    remove,
  ];
}

export function labelChips(run: RunRow): Child {
  return run.labels.map((label) => h("span", "chip accent", label));
}

export function showExport(run: Run): void {
  const formats: [string, string][] = [
    ["pftrace", "Perfetto (.pftrace)"],
    ["json.gz", "Chrome JSON (.json.gz)"],
    ["xplane.pb", "One XPlane for XProf (.xplane.pb)"],
  ];
  const files = new Map(run.processes.toReversed().map((process) => [process.file, process.name]));
  const outcome = h("div", "slot");
  const format = select("Format", formats, "pftrace", () => fill(outcome));
  const file = select("Processes", [["", "All processes"], ...[...files].reverse()], "", () => fill(outcome));
  const convert = async (): Promise<void> => {
    const [path, query] = [runPath(run.name, "export"), { format: format.value, file: file.value }];
    fill(outcome, loadingState("Converting"));
    try {
      const made = await get<{ bytes: number; warnings: string[] }>(path, { ...query, describe: 1 });
      const link = downloadLink(withQuery(path, query), `Save again (${bytes(made.bytes)})`);
      fill(
        outcome,
        made.warnings.map((warning) => notice("warning", warning)),
        h("div", "", link),
      );
      link.click();
    } catch (error) {
      fill(outcome, notice("error", messageOf(error)));
    }
  };
  const original = (name: string) => h("a", { href: runPath(run.name, "files", name), download: "" }, name);
  showDialog(`Export ${run.name}`, [
    h("h3", "", "For another viewer"),
    h("div", "actions", format, files.size > 1 && file, button({ label: "Export", primary: true }, convert)),
    outcome,
    h("h3", "", "As it lies in the logdir"),
    h(
      "ul",
      "files",
      run.files
        .slice(0, 500)
        .map(({ name, bytes: size }) => h("li", "", original(name), h("span", "muted", bytes(size)))),
    ),
    h("div", "", downloadLink(runPath(run.name, "archive"), `All files (${bytes(run.bytes)}, .tar)`)),
  ]);
}
