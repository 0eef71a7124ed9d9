// All that comes from a model or a tool goes in as text (`textContent`, `append`), never as HTML.

const [log, waits, status, compose, text, send, approval] = [
  "log", "waits", "status", "compose", "text", "send", "approval",
].map((id) => document.getElementById(id));

// The address holds the only state, so a reload or a second tab finds the same conversation.
let conversation = new URLSearchParams(location.search).get("conversation");
if (conversation) watch();

compose.onsubmit = async (event) => {
  event.preventDefault();
  send.disabled = true;
  const started = await post("/messages", { conversation, text: text.value });
  send.disabled = false;
  if (!started) return;
  compose.reset();
  if (conversation) return;
  conversation = started.conversation;
  history.replaceState(null, "", `?conversation=${conversation}`);
  watch();
};

// An EventSource reconnects by itself, and each connection begins with a snapshot.
function watch() {
  const source = new EventSource(`/events/${encodeURIComponent(conversation)}`);
  source.onmessage = ({ data }) => show(JSON.parse(data));
  source.onerror = () => {
    const gaveUp = source.readyState === EventSource.CLOSED;
    status.textContent = gaveUp ? "This conversation cannot be opened." : "Reconnecting…";
  };
}

function show(item) {
  switch (item.type) {
    case "snapshot":
      for (const area of [log, waits, status]) area.replaceChildren();
      item.messages.forEach(showMessage);
      return item.waits.forEach(showWait);
    case "message_updated":
      if (item.delta.type === "text_delta") row(item.message, "assistant").append(item.delta.text);
      return;
    case "text_withdrawn": {
      const shown = row(item.message, "assistant");
      shown.textContent = shown.textContent.slice(0, -item.text.length);
      return shown.textContent || shown.remove();
    }
    case "message_ended":
      if (item.message.role === "user") showMessage(item.message);
      return;
    case "tool_started":
      return showCall(item.part, item.tool);
    case "tool_ended":
      document.getElementById(`wait-${item.part}`)?.remove();
      return showCall(item.part, item.tool, item.result);
    case "wait_opened":
      return showWait(item.wait);
    case "wait_answered":
      return [...waits.children].find((card) => card.dataset.wait === item.answer.wait)?.remove();
    case "run_ended":
      status.textContent = item.result.error?.message ?? "";
  }
}

function showMessage({ id, role, parts = [], synthetic }) {
  for (const part of synthetic ? [] : parts) {
    if (part.type === "text") row(id, role).append(part.text);
    if (part.type === "tool") showCall(part.id, part.name, part.result);
    if (part.type === "error") row(`error-${id}`, "call").textContent = part.error.message;
  }
}

function showCall(id, tool, result) {
  row(id, "call").textContent = `${tool}: ${result?.text ?? "…"}`;
}

function showWait({ id, part, tool, arguments: given }) {
  const card = approval.content.firstElementChild.cloneNode(true);
  card.id = `wait-${part}`;
  card.dataset.wait = id;
  card.querySelector("pre").textContent = `${tool} ${JSON.stringify(given, null, 2)}`;
  for (const button of card.querySelectorAll("button")) {
    const allow = button.value === "allow";
    button.onclick = () => post("/answers", { conversation, wait: id, allow });
  }
  waits.append(card);
}

function row(id, className) {
  const found = document.getElementById(id);
  return found ?? log.appendChild(Object.assign(document.createElement("p"), { id, className }));
}

async function post(path, body) {
  status.textContent = "";
  const headers = { "content-type": "application/json" };
  try {
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
    if (response.ok) return await response.json();
    status.textContent = await response.text();
  } catch {
    status.textContent = "The server cannot be reached. Try again.";
  }
}
