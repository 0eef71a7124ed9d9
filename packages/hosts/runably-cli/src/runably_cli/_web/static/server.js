// The server, as the page calls it: the protocol on /rpc, and a few lists over HTTP.
const PROTOCOL_VERSION = 1;
const RECONNECT_MS = 1000;

/** It comes after the #, which no request carries, and is then taken out of the address. */
export function keepToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.token = token;
  history.replaceState(null, "", location.pathname);
  return true;
}

export async function get(path) {
  const response = await fetch(`api/${path}`, { headers: { authorization: `Bearer ${localStorage.token}` } });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export class Connection {
  #socket;
  #lastId = 0;
  #calls = new Map();

  /** It connects again whenever it is cut off. Runs that it began go on meanwhile. */
  connect(onOpen, onClose) {
    const bytes = [...new TextEncoder().encode(localStorage.token)];
    const hex = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const address = new URL("rpc?detach=true", location.href.replace(/^http/, "ws"));
    const socket = new WebSocket(address, ["runably", `bearer.${hex}`]);
    this.#socket = socket;
    socket.onopen = () => this.call("initialize", { protocol_version: PROTOCOL_VERSION }).then(onOpen, onClose);
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => {
      for (const call of this.#calls.values()) call.reject(cutOff());
      this.#calls.clear();
      onClose(cutOff());
      setTimeout(() => this.connect(onOpen, onClose), RECONNECT_MS);
    };
  }

  call(method, params, { onItem, signal } = {}) {
    return new Promise((resolve, reject) => {
      if (this.#socket?.readyState !== WebSocket.OPEN) throw cutOff();
      const id = ++this.#lastId;
      this.#calls.set(id, { resolve, reject, onItem });
      this.#send({ id, method, params });
      signal?.addEventListener("abort", () => {
        if (this.#calls.delete(id)) this.#send({ method: "cancel", params: { request: id } });
      });
    });
  }

  #send(message) {
    const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
    this.#socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }, wellFormed));
  }

  #receive({ id, method, params, result, error }) {
    const call = this.#calls.get(method ? params.request : id);
    if (method) return call?.onItem?.(params[method]);
    this.#calls.delete(id);
    if (error) call?.reject(new Error(error.message));
    else call?.resolve(result);
  }
}

function cutOff() {
  return new Error("The page has lost `runably web`. If that has ended, start it again and open its new address.");
}
