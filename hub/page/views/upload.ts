// Takes files from other tools. Those that come together become one run.
import { ApiError, parseReply, UNREACHABLE, withQuery } from "../api";
import { bytes } from "../format";
import { button, fill, h, spacer } from "../parts/dom";
import { messageOf, notice } from "../parts/feedback";
import type { Context } from "../route";

// fetch cannot tell how much has been sent.
async function post(file: File, run: string, bar: HTMLProgressElement): Promise<string> {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.onload = resolve;
    request.onerror = () => reject(new ApiError(`${UNREACHABLE} Or this is a folder, and not a file.`, 0));
    request.upload.onprogress = (event) => Object.assign(bar, { value: event.loaded });
    request.open("POST", withQuery("api/uploads", { name: file.name.replace(/^\.+/, ""), run }));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.send(file);
  });
  return parseReply<{ run: string }>(request.status, request.responseText).run;
}

export class Uploader {
  /** Shows the uploads in progress, and those that failed. */
  readonly element = h("div", "slot");
  readonly picker = h("input", { type: "file", multiple: true, hidden: true });

  constructor(
    private readonly context: Context,
    private readonly onUploaded: () => void,
  ) {
    this.picker.onchange = () => {
      void this.upload([...(this.picker.files ?? [])]);
      this.picker.value = "";
    };
  }

  acceptDrops(area: HTMLElement): void {
    area.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      area.classList.add("dropping");
    };
    area.ondragleave = () => area.classList.remove("dropping");
    area.ondrop = (event) => {
      event.preventDefault();
      area.classList.remove("dropping");
      void this.upload([...(event.dataTransfer?.files ?? [])]);
    };
  }

  private async upload(files: File[]): Promise<void> {
    const limit = this.context.hub.max_upload_bytes;
    let run = "";
    for (const file of files) {
      const bar = h("progress", { max: Math.max(1, file.size), value: 0, ariaLabel: `Uploading ${file.name}` });
      const row = this.element.appendChild(h("div", "", h("div", "notice info", `Uploading ${file.name}`, bar)));
      try {
        if (file.size > limit)
          throw new Error(
            `it is larger than ${bytes(limit)}. Copy it into the logdir, or raise the hub's --max-upload`,
          );
        run = await post(file, run, bar);
        row.remove();
        this.onUploaded();
      } catch (error) {
        const failure = notice("error", `${file.name} was not uploaded: ${messageOf(error)}`);
        failure.append(
          spacer(),
          button({ icon: "close", title: "Dismiss", quiet: true }, () => row.remove()),
        );
        fill(row, failure);
      }
    }
  }
}
