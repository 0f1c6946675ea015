// Putting code on the clipboard.

import { html } from "../common/dom";

/** Copies the code, and shows it in `place`, from where it can be copied by hand. */
export async function copyCode(code: string, place: HTMLElement): Promise<void> {
  let heading = "Copied:";
  try {
    await navigator.clipboard.writeText(code);
  } catch {
    heading = "The browser did not allow copying. Copy it from here:";
  }
  const pre = html("pre", { "aria-label": "Python code" }, code);
  place.replaceChildren(html("small.gl-quiet", heading), pre);
  place.scrollIntoView({ block: "nearest" });
}
