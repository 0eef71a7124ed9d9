import { button, h } from "./dom.js";
import { visible } from "./format.js";

const LONGEST_COLOURED = 50_000;
const HASH_COMMENTS = /^(py|python|sh|bash|zsh|shell|console|rb|ruby|toml|ya?ml|r|make|dockerfile)$/;
const PLAIN = /^(|text|txt|plain|plaintext|md|markdown)$/;
const KEYWORDS = `as async await break case catch class const continue def default do done elif else
  enum except export extends false False fi finally fn for from func function if impl import in
  interface is lambda let match mut new nil None not null package private pub public raise return
  static struct switch then throw true True try type use var void while with yield`.split(/\s+/);
const KINDS = ["comment", "string", "number", "keyword"];
const tokens = (comment) =>
  new RegExp(
    [
      comment,
      String.raw`"""[^]*?(?:"""|$)|"(?:\\.|[^"\\\n])*"?|(?<!\w)'(?:\\.|[^'\\\n])*'?`,
      String.raw`\b\d[\w.]*`,
      String.raw`\b(?:${KEYWORDS.join("|")})\b`,
    ]
      .map((pattern) => `(${pattern})`)
      .join("|"),
    "g",
  );
const WITH_HASH = tokens(String.raw`(?<!\S)#.*`);
const WITH_SLASH = tokens(String.raw`(?<!:)//.*|/\*[^]*?(?:\*/|$)`);

/** One rough lexer for all languages. It only colours, so a mistake costs little. */
export function coloured(text, language) {
  if (PLAIN.test(language) || text.length > LONGEST_COLOURED) return h("pre", h("code", text));
  const pieces = text.split(HASH_COMMENTS.test(language) ? WITH_HASH : WITH_SLASH);
  const kindOf = (index) => KINDS[(index % (KINDS.length + 1)) - 1];
  const spans = pieces.map((piece, i) => (piece && kindOf(i) ? h(`span.${kindOf(i)}`, piece) : piece));
  return h("pre", h("code", spans));
}

export function codeBlock(text, language) {
  const copy = button(".quiet", "Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  const body = language === "diff" ? diffLines(text) : coloured(text, language);
  return h("figure", h("figcaption", h("span", language || "text"), copy), body);
}

export function diff({ path, diff, added, removed, note }) {
  const counts = h("span", h("span.added", `+${added}`), " ", h("span.removed", `−${removed}`));
  const hunks = diff.slice(Math.max(0, diff.search(/^@@/m)));
  const caption = h("figcaption", h("span", visible(path)), counts);
  return [h("figure", caption, diffLines(visible(hunks))), note && h("p.note", note)];
}

function diffLines(text) {
  const kinds = { "+": "ins", "-": "del", "@": "span.hunk" };
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  return h("pre.diff", h("code", lines.map((line) => h(kinds[line[0]] ?? "span", `${line}\n`))));
}
