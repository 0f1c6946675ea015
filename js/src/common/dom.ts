// Making elements. Text only ever goes in as text, so a node's name cannot become markup.

type Attributes = Record<string, string | number>;
type Child = Node | string;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function html<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[K] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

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
