// Draws one message. A part that has not changed keeps its element, and so its focus and selection.
import { coloured, diff } from "./code.js";
import { addressOf, button, h } from "./dom.js";
import { duration, spending, visible } from "./format.js";
import { link, markdown } from "./markdown.js";

const OUTCOMES = { success: "done", error: "failed" };
const drawnFrom = new WeakMap();

/** `view` knows what a message does not: `childOf(call)`, `requestOf(reply)`, `showRequest` and `running`. */
export function drawMessage(article, message, view) {
  article.className = message.synthetic ? "notice" : message.role;
  const pieces = message.parts.map((part) => ({ ...part, ...stateOf(part, view) }));
  if (message.finish) {
    const { model, usage, cost, created_at, finished_at, finish } = message;
    const request = view.requestOf(message.id);
    pieces.push({ type: "facts", model, usage, cost, created_at, finished_at, finish, request });
  }
  pieces.forEach((piece, index) => {
    const [old, key] = [article.children[index], JSON.stringify(piece)];
    if (old && drawnFrom.get(old) === key) return;
    const element = drawPiece(piece, message, view);
    drawnFrom.set(element, key);
    const hadFocus = old?.contains(document.activeElement);
    if (old?.open) element.open = true;
    if (old) old.replaceWith(element);
    else article.append(element);
    if (hadFocus) element.querySelector("summary, button")?.focus();
  });
  while (article.children.length > pieces.length) article.lastChild.remove();
}

function stateOf(part, view) {
  if (part.type !== "tool") return {};
  const { result } = part;
  const ended = result && (OUTCOMES[result.type] ?? result.reason.replaceAll("_", " "));
  return { state: ended ?? (view.running ? "running" : "waiting"), child: view.childOf(part) };
}

function drawPiece(piece, message, view) {
  switch (piece.type) {
    case "text":
      if (message.synthetic) return fold("aside", "A note to the model", () => h("pre", piece.text));
      return message.role === "user" ? h("div.typed", piece.text) : h("div.prose", markdown(piece.text));
    case "reasoning":
      return piece.text ? fold("aside", "Reasoning", () => h("div.prose", markdown(piece.text))) : h("span");
    case "tool":
      return drawCall(piece);
    case "provider_call":
      return fold("call", heading(piece.tool, piece.arguments), () => json(piece.arguments));
    case "provider_result":
      return fold("aside", piece.failed ? "The provider's tool failed" : "Its result", () => h("pre", piece.text));
    case "image":
    case "file":
      return attachment(piece);
    case "source":
      return h("p.note", "Source: ", link(piece.url, piece.title || piece.url));
    case "error":
      return h("p.failure", piece.error.message);
    case "facts":
      return drawFacts(piece, view);
    default:
      return h("span");
  }
}

/** Its content is made when it is first opened, since most never are. */
function fold(kind, summary, content) {
  const details = h(`details.${kind}`, h("summary", summary));
  details.addEventListener("toggle", () => details.append(h("div.inside", content())), { once: true });
  return details;
}

function heading(name, given) {
  const subject = Object.values(given).find((value) => typeof value === "string") ?? "";
  return [h("b", name), h("span.subject", visible(subject.slice(0, 200)))];
}

export const json = (value) => coloured(visible(JSON.stringify(value, null, 2)), "json");

function drawCall({ name, arguments: given, result, ran, progress, state, child }) {
  const took = ran && !child && state === "done" ? duration(ran.end - ran.start) : state;
  const tone = ["done", "running", "waiting"].includes(state) ? state : "failed";
  const summary = [h(`span.dot.${tone}`), heading(name, given), h("span.state", took)];
  return fold("call", summary, () => [
    child && h("p", h("a", { href: addressOf(child) }, "Open the subagent's conversation")),
    result?.data?.kind === "diff" ? diff(result.data.value) : json(given),
    (result ?? progress) && h("pre.output", result?.text ?? progress),
    result?.attachments?.map(attachment),
  ]);
}

/** One that has only a URL is never fetched. */
function attachment({ type, media_type, data, name, url }) {
  if (type === "image" && data) return h("img", { src: `data:${media_type};base64,${data}`, alt: "An attached image" });
  return h("p.note", `Attached: ${name ?? url} (${media_type})`);
}

function drawFacts(facts, view) {
  const { model, created_at, finished_at, finish, request } = facts;
  const cut = { length: "cut off at the output limit", broken_off: "broken off", content_filter: "filtered" }[finish];
  const took = finished_at && duration(finished_at - created_at);
  return h(
    "p.facts",
    [model, ...spending([facts]), took].map((fact) => fact && h("span", fact)),
    cut && h("span.warning", cut),
    request?.breaks.length && h("span.warning", `cache break: ${request.breaks.join(", ")}`),
    request && button(".quiet", "Request", () => view.showRequest(request)),
  );
}
