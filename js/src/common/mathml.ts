// The trees of graphlab/explain/typeset.py as the browser's own MathML. No sign is stretched, so any
// font will do. The text of the result reads as the formula does on one line.
import type { Term, Tree } from "../source/data";
import { create, html } from "./dom";

const element = (tag: string, children: (Node | string)[], attributes = {}) =>
  create("1998/Math/MathML", tag, [attributes, ...children]);

/** A sign that the layout makes needless. */
const unseen = (text: string) => element("mtext", [text], { class: "gl-unseen" });
const TIGHT = { lspace: 0, rspace: 0, stretchy: false };

function tokens(text: string): (Node | string)[] {
  const found = text.match(/\d[\d.]*(?:e−?\d+)?|[\p{L}_][\p{L}\d_]*|./gsu) ?? [];
  return found.flatMap((token) => {
    if (token === " ") return [element("mspace", [], { width: "0.25em" }), " "];
    if (/^\d/.test(token)) return [element("mn", [token])];
    return [/^[\p{L}_]/u.test(token) ? element("mtext", [token]) : element("mo", [token], TIGHT)];
  });
}

function typeset(tree: Tree): (Node | string)[] {
  if (typeof tree === "string") return tokens(tree);
  const [kind, ...parts] = tree;
  const row = (part: Tree = "", ...first: Element[]) =>
    element("mrow", [...first, ...typeset(part)]);
  const pair = (tag: string, sign: string) => [
    element(tag, [row(parts[0]), row(parts[1], unseen(sign))]),
  ];
  switch (kind) {
    case "v":
      return [element("mi", [String(parts[0])], { mathvariant: "normal" })];
    case "/":
      return pair("mfrac", " / ");
    case "^":
      return pair("msup", "^");
    case "_":
      return pair("msub", "_");
    case "√":
      return [...tokens("√"), element("mrow", parts.flatMap(typeset), { class: "gl-radicand" })];
    case "g":
      return [unseen("("), ...parts.flatMap(typeset), unseen(")")];
    case "u":
      return [element("mn", [String(parts[0])], { class: "gl-inner" })];
    default:
      return parts.flatMap(typeset);
  }
}

/** Words and mathematics. A line may break after a comma, but not in a shape, list or formula. */
function drawTree(tree: Tree): (Node | string)[] {
  if (typeof tree !== "string") {
    const [kind, ...parts] = tree;
    if (kind === "n") return [html("br")];
    return kind === "" ? parts.flatMap(drawTree) : [element("math", typeset(tree))];
  }
  const phrases = tree.split(/(?<=,) (?![^[]*\]|\d+(?:,| of))/);
  return phrases.flatMap((phrase, i) => [...(i ? [" "] : []), html("span", phrase)]);
}

export function drawTerms(terms: Term[]): HTMLElement[] {
  const lastSign = terms.findLastIndex(({ role }) => role === "sign");
  return terms.map(({ text, caption, role }, i) => {
    const term = html("span", { class: `gl-term gl-${role}` }, html("b", ...drawTree(text)), " ");
    if (caption) term.append(html("small", ...drawTree(caption)), " ");
    if (terms[i - 1]?.text === "×") term.classList.add("gl-local"); // also if it is NaN
    if (lastSign >= 0 && i > lastSign) term.classList.add("gl-result");
    return term;
  });
}
