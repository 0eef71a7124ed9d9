const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function ago(moment) {
  const passed = Date.now() / 1000 - moment;
  if (passed > 30 * 86400) return new Date(moment * 1000).toLocaleDateString();
  const [unit, length] = UNITS.find(([, length]) => passed >= length) ?? [];
  return unit ? relative.format(-Math.floor(passed / length), unit) : "just now";
}

/** The tokens and cost of some replies, as far as their providers have said. */
export function spending(replies) {
  const metered = replies.filter((reply) => reply.usage);
  if (!metered.length) return [];
  const sum = (field) => metered.reduce((total, { usage }) => total + (usage[field] ?? 0), 0);
  const [input, cached] = [sum("input_tokens"), sum("cache_read_tokens")];
  const share = cached ? ` (${Math.round((100 * cached) / input)}% cached)` : "";
  const facts = [`${compact.format(input)} in${share}`, `${compact.format(sum("output_tokens"))} out`];
  const priced = metered.filter((reply) => reply.cost != null);
  if (!priced.length) return facts;
  const cost = priced.reduce((total, reply) => total + reply.cost, 0);
  const bound = priced.length < metered.length ? "at least " : "";
  return [...facts, `${bound}$${cost.toFixed(cost < 1 ? 4 : 2)}`];
}

/** Shows the characters that could hide or reorder a command, or a change, before it is approved. */
export function visible(text) {
  return text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}
