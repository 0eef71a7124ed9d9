export const $ = (id) => document.getElementById(id);

/** An element, as in h("p.note", { title }, "Text"). A string is always text, never markup. */
export function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const item of content.flat(Infinity)) {
    if (item?.constructor === Object) Object.assign(element, item);
    else if (item) element.append(item);
  }
  return element;
}

export function button(name, label, onclick) {
  return h(`button${name}`, { type: "button", onclick }, label);
}

/** Replaces what an element holds. If a link in it had the focus, the equal new one gets it. */
export function refill(element, ...content) {
  const focused = element.contains(document.activeElement) && document.activeElement.href;
  element.replaceChildren(...h("div", content).childNodes);
  if (focused) [...element.querySelectorAll("a")].find((a) => a.href === focused)?.focus();
}

export const addressOf = (conversation) => `#c=${encodeURIComponent(conversation)}`;
