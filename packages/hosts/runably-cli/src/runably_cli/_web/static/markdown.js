// The Markdown that models write, as elements. HTML stays text, and an image is only linked to.
import { codeBlock } from "./code.js";
import { h } from "./dom.js";

const DEEPEST = 12;
const FENCE = /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/;
const HEADING = /^ {0,3}(#{1,6})\s+(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const isDivider = (line = "") => /^[ |:-]+$/.test(line) && line.includes("|") && line.includes("-");

// Each span has a longest length, so that text full of unclosed marks stays quick.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,8})(?!`)(?<code>.{1,1000}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /(?<url>https?:\/\/[^\s<>`]{0,2000}[^\s<>`.,;:!?)\]'"*])/,
    /\*\*(?<strong>\S(?:.{0,1000}?\S)??)\*\*(?!\*)/,
    /~~(?<del>\S(?:.{0,1000}?\S)??)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:.{0,500}?[^\s*_])??)\k<mark>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gs",
);

export function markdown(text) {
  return blocks(text.split(/\r?\n/), 0);
}

export function link(target, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return h("span", { title: target }, label);
  return h("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, label);
}

function blocks(lines, depth) {
  if (depth > DEEPEST) return [h("p", lines.join("\n"))];
  const made = [];
  let at = 0;
  const takeWhile = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at], at)) at++;
    return lines.slice(start, at);
  };
  const startsTable = (i) => lines[i].includes("|") && isDivider(lines[i + 1]);
  const startsBlock = (line, i) =>
    [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line)) || startsTable(i);

  const fenced = () => {
    const [, indent, marks, language] = FENCE.exec(lines[at++]);
    const end = new RegExp(`^ {0,3}${marks[0]}{${marks.length},}\\s*$`);
    const margin = new RegExp(`^ {0,${indent.length}}`);
    const code = takeWhile((line) => !end.test(line)).map((line) => line.replace(margin, ""));
    at++;
    return codeBlock(code.join("\n"), language.toLowerCase());
  };
  const list = () => {
    const [, indent, first] = ITEM.exec(lines[at]);
    const ordered = first.length > 1;
    const element = ordered ? h("ol", { start: Number.parseInt(first) }) : h("ul");
    for (let item; (item = ITEM.exec(lines[at] ?? "")) && item[2].length > 1 === ordered; ) {
      const head = lines[at++].slice(item[0].length).replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
      const margin = new RegExp(`^ {0,${item[0].length}}`);
      const rest = takeWhile((line) => !line.trim() || line.search(/\S/) > indent.length + 1);
      element.append(h("li", blocks([head, ...rest.map((line) => line.replace(margin, ""))], depth + 1)));
    }
    return element;
  };

  while (at < lines.length) {
    const line = lines[at];
    if (!line.trim()) at++;
    else if (FENCE.test(line)) made.push(fenced());
    else if (HEADING.test(line)) {
      const [, marks, title] = HEADING.exec(lines[at++]);
      made.push(h(`h${Math.min(marks.length + 1, 6)}`, inline(title)));
    } else if (RULE.test(line)) {
      made.push(h("hr"));
      at++;
    } else if (QUOTE.test(line)) {
      const quoted = takeWhile((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
      made.push(h("blockquote", blocks(quoted, depth + 1)));
    } else if (ITEM.test(line)) made.push(list());
    else if (startsTable(at)) made.push(table(takeWhile((each) => each.includes("|"))));
    else {
      const paragraph = takeWhile((each, i) => each.trim() && !startsBlock(each, i));
      made.push(h("p", inline(paragraph.join("\n"))));
    }
  }
  return made;
}

function table(lines) {
  const cellsOf = (line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
  const [head, divider, ...rows] = lines.map((line) => cellsOf(line).map((cell) => cell.trim()));
  const aligned = divider.map((marks) => (!marks.endsWith(":") ? "" : marks[0] === ":" ? ".centre" : ".right"));
  const row = (tag, cells) =>
    h("tr", cells.map((cell, i) => h(tag + (aligned[i] ?? ""), inline(cell.replaceAll("\\|", "|")))));
  return h("div.wide", h("table", h("thead", row("th", head)), h("tbody", rows.map((cells) => row("td", cells)))));
}

function inline(text, depth = 0) {
  if (depth > DEEPEST) return text;
  const made = [];
  let at = 0;
  for (const found of text.matchAll(INLINE)) {
    const { escaped, code, label, target, url, strong, del, em } = found.groups;
    made.push(text.slice(at, found.index));
    at = found.index + found[0].length;
    if (escaped) made.push(escaped);
    else if (code) made.push(h("code", code));
    else if (target) made.push(link(target, label ? inline(label, depth + 1) : target));
    else if (url) made.push(link(url, url));
    else made.push(h(strong ? "strong" : del ? "del" : "em", inline(strong ?? del ?? em, depth + 1)));
  }
  return [...made, text.slice(at)];
}
