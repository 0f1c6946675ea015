import { html, setText } from "./dom";

/** A message under the graph, with a button that acts on it. It hides while it has no text. */
export function banner(classes: string, action: HTMLElement, attributes = {}) {
  const text = html("span");
  const element = html(`div.${classes}`, attributes, text, action);
  const say = (message: string, withAction = true) => {
    setText(text, message);
    [element.hidden, action.hidden] = [!message, !withAction];
  };
  return { element, say };
}
export type Banner = ReturnType<typeof banner>;
