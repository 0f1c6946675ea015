// Making elements. Text only ever goes in as text, so a node's name cannot become markup.

type Attributes = Record<string, string | number | boolean>;
type Child = Node | string;
/** Children, after the attributes if there are any. */
type Content = Child[] | [Attributes, ...Child[]];
/** A tag, with or without classes: "p" or "p.gl-note.gl-live". */
type Selector<Tag extends string> = Tag | `${Tag}.${string}`;

export function setAttributes(element: Element, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
}

export function create(namespace: string, selector: string, content: Content): Element {
  const [tag = "", ...classes] = selector.split(".");
  const element = document.createElementNS(`http://www.w3.org/${namespace}`, tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const part of content) {
    if (typeof part === "string" || part instanceof Node) element.append(part);
    else setAttributes(element, part);
  }
  return element;
}

export const html = <K extends keyof HTMLElementTagNameMap>(
  tag: Selector<K>,
  ...content: Content
) => create("1999/xhtml", tag, content) as HTMLElementTagNameMap[K];

export const svg = <K extends keyof SVGElementTagNameMap>(tag: Selector<K>, ...content: Content) =>
  create("2000/svg", tag, content) as SVGElementTagNameMap[K];

export const option = (value: string | number, text = String(value)) =>
  html("option", { value }, text);

export const axisLabel = (text: string, x: number, y: number, anchor: string) =>
  svg("text.gl-axis-label", { x, y, "text-anchor": anchor }, text);

export function button(content: Child, onClick: () => void, attributes: Attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, content);
  element.addEventListener("click", onClick);
  return element;
}

/** These leave the page alone if nothing changes, which keeps a step cheap in a large graph. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function setClasses(element: Element, ...names: (string | false | undefined)[]): void {
  const value = names.filter(Boolean).join(" ");
  if (element.getAttribute("class") !== value) element.setAttribute("class", value);
}
