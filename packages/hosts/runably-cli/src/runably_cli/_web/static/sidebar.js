import { $, addressOf, button, h, refill } from "./dom.js";
import { ago } from "./format.js";

const PAGE = 100;
const LABELS = { running: "Running", waiting: "Needs you", unfinished: "Unfinished", stopped: "Stopped" };

/** The conversations, newest first. On a narrow screen it is a drawer. */
export class Sidebar {
  conversations = [];
  current;
  #shown = PAGE;

  constructor() {
    $("filter").oninput = () => this.draw();
    $("menu").onclick = () => this.setOpen(true);
    $("shade").onclick = () => this.setOpen(false);
    $("sidebar").onclick = ({ target }) => target.closest("a") && this.setOpen(false);
    $("sidebar").onkeydown = (event) => this.#onKey(event);
  }

  setOpen(open) {
    $("menu").ariaExpanded = String(open);
    document.body.classList.toggle("drawer", open);
    if (open) $("new").focus();
  }

  draw() {
    const wanted = $("filter").value.trim().toLowerCase();
    const found = this.conversations.filter(({ id, title }) => `${title} ${id}`.toLowerCase().includes(wanted));
    const more = button(".quiet", "Show more", () => {
      this.#shown += PAGE;
      this.draw();
    });
    refill(
      $("conversations"),
      found.slice(0, this.#shown).map((each) => this.#line(each)),
      found.length > this.#shown && h("li", more),
      !found.length && h("li.note", wanted ? "Nothing matches." : "No conversations yet."),
    );
  }

  #line({ id, title, status, updated_at }) {
    const state = LABELS[status] && h("span", h(`span.dot.${status}`), LABELS[status]);
    const link = { href: addressOf(id), ariaCurrent: id === this.current ? "page" : null };
    return h("li", h("a", link, h("span.name", title || id), h("small", h("span", ago(updated_at)), state)));
  }

  #onKey(event) {
    if (event.key === "Escape") {
      this.setOpen(false);
      $("menu").focus();
    }
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const stops = [$("filter"), ...$("conversations").querySelectorAll("a")];
    stops[stops.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  }
}
