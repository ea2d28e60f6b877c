// What somebody sees who has not logged in.
import { send } from "../api";
import { h } from "../parts/dom";
import { emptyState, faultSlot } from "../parts/feedback";
import type { Session } from "../types";

export function loginForm(session: Session): HTMLElement {
  if (!session.takes_tokens) {
    return emptyState(
      "Come in through the proxy",
      "This hub takes its users from an authenticating proxy, and this request named none.",
    );
  }
  const token = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const [fault, showFault] = faultSlot();
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    send("POST", "api/session", { token: token.value.trim() }).then(() => location.reload(), showFault);
  };
  return h(
    "form",
    { className: "card login", onsubmit },
    h("h1", "brand", h("img", { src: "icon.svg", alt: "" }), "fleetprof"),
    h("label", "field", "Token", token),
    fault,
    h("button", "button primary", "Log in"),
    h("p", "muted", "Whoever runs this hub has the tokens, in the file that they gave to --tokens."),
  );
}
