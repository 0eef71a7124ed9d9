import { Chat } from "./chat.js";
import { $, addressOf } from "./dom.js";
import { Connection, get, keepToken } from "./server.js";
import { Sidebar } from "./sidebar.js";

const connection = new Connection();
const sidebar = new Sidebar();
const titleOf = (id) => sidebar.conversations.find((each) => each.id === id)?.title;
const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
/** What was typed and not sent, by conversation. */
const drafts = new Map();
let chat;
let setup;

function report(error) {
  $("problem").hidden = !error;
  $("problem").textContent = error?.message ?? "";
}

async function attempt(work) {
  try {
    await work();
  } catch (error) {
    report(error);
  }
}

async function refresh() {
  sidebar.conversations = await get("conversations");
  sidebar.draw();
  chat?.draw();
}

function show() {
  const id = new URLSearchParams(location.hash.slice(1)).get("c") ?? undefined;
  drafts.set(sidebar.current, $("prompt").value);
  $("prompt").value = drafts.get(id) ?? "";
  chat?.leave();
  chat = id && new Chat(id, { connection, attempt, refresh, titleOf });
  report();
  for (const part of ["messages", "waits", "standing", "totals", "agents"]) $(part).replaceChildren();
  $("agents").hidden = $("stop").hidden = true;
  $("composer").hidden = false;
  $("welcome").hidden = Boolean(chat);
  $("title").textContent = chat ? (titleOf(id) ?? id) : "New chat";
  document.title = "Runably";
  sidebar.current = id;
  sidebar.draw();
  if (hasKeyboard) $("prompt").focus();
  attempt(() => chat?.watch());
}

async function begin(prompt, onTaken) {
  const { folder, mode, agent } = setup;
  const { id: session } = await connection.call("create_session", { folder });
  let begun = false;
  const onItem = ({ conversation }) => {
    onTaken();
    if (!begun) location.hash = addressOf(conversation);
    begun = true;
  };
  try {
    await connection.call("send", { session, prompt, mode, agent }, { onItem });
  } catch (error) {
    if (!begun) await connection.call("delete_session", { session });
    throw error;
  }
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const prompt = $("prompt").value;
  if (!prompt.trim()) return;
  let taken = false;
  const onTaken = () => (taken = true);
  $("prompt").value = "";
  $("scroller").scrollTop = $("scroller").scrollHeight;
  report();
  attempt(async () => {
    try {
      await (chat ? chat.send(prompt, onTaken) : begin(prompt, onTaken));
    } catch (error) {
      if (!taken) $("prompt").value = [prompt, $("prompt").value].filter(Boolean).join("\n");
      throw error;
    }
    await refresh();
  });
};
$("prompt").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && chat?.running) $("stop").click();
  if (event.key === "Enter" && !event.shiftKey && hasKeyboard) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};
$("stop").onclick = () => attempt(() => chat.stop());
$("skip").onclick = () => $("prompt").focus();
addEventListener("hashchange", () => (keepToken() ? location.reload() : show()));
addEventListener("focus", () => setup && attempt(refresh));

keepToken();
attempt(async () => {
  setup = await get("settings");
  $("folder").textContent = setup.folder;
  connection.connect(() => {
    show();
    attempt(refresh);
  }, report);
});
