// What a paused run asks of a person. The answers go together, once each wait has one.
import { diff } from "./code.js";
import { button, h } from "./dom.js";
import { visible } from "./format.js";
import { json } from "./message.js";

const SCOPES = { command: "this command", read_path: "this path", write_path: "this path", url: "this site" };

export function drawWaits(waits, resume) {
  const answers = [];
  const cards = waits.map((wait) => {
    const card = h("fieldset.wait", { tabIndex: -1 });
    const answer = (verdict, more) => {
      card.disabled = true;
      answers.push({ wait: wait.id, verdict, ...more });
      if (answers.length === waits.length) resume(answers);
      else cards.find((each) => !each.disabled).focus();
    };
    card.append(...h("div", contentOf(wait, answer)).childNodes);
    return card;
  });
  return cards;
}

function contentOf({ tool, arguments: given, request }, answer) {
  const field = (label) => h("input", { placeholder: label, ariaLabel: label });
  const choices = request.options?.map((text) => button("", text, () => answer("reply", { text })));
  const actions = (...controls) => h("div.actions", controls);
  switch (request.kind) {
    case "permission": {
      const reason = field("Why not? (optional)");
      const label = `Always allow ${SCOPES[request.resource?.type] ?? "this"}`;
      const always = button("", label, () => answer("allow", { remember: "session" }));
      return [
        h("legend", "Allow ", h("code", tool), "?"),
        request.reason && h("p.note", request.reason),
        preview(request, given),
        actions(
          button(".primary", "Allow", () => answer("allow")),
          request.resource && always,
          button("", "Deny", () => answer("deny", { text: reason.value })),
          reason,
        ),
      ];
    }
    case "question": {
      const reply = Object.assign(field("Your answer"), { required: true });
      const onsubmit = (event) => {
        event.preventDefault();
        answer("reply", { text: reply.value });
      };
      const skip = button("", "Skip", () => answer("deny"));
      return [
        h("legend", "A question"),
        h("p.typed", request.text),
        choices?.length && actions(choices),
        h("form.actions", { onsubmit }, reply, h("button.primary", "Answer"), skip),
      ];
    }
    case "retry":
      return [
        h("legend", h("code", tool), " failed"),
        h("pre.output", request.failure),
        actions(button(".primary", "Try again", () => answer("allow")), choices, button("", "Give up", () => answer("deny"))),
      ];
    case "time":
      return [
        h("legend", `Asleep until ${new Date(request.at * 1000).toLocaleString()}`),
        actions(button("", "Wake now", () => answer("allow"))),
      ];
    default:
      return [
        h("legend", "Waiting for another program to run ", h("code", tool)),
        json(given),
        actions(button("", "Decline", () => answer("deny"))),
      ];
  }
}

function preview({ preview, resource }, given) {
  if (preview?.data?.kind === "diff") return diff(preview.data.value);
  const command = resource?.type === "command" && h("pre.output", visible(resource.command));
  const rest = Object.values(given).some((value) => value !== resource?.command) && json(given);
  return [command, preview && h("pre.output", visible(preview.text)), rest];
}
