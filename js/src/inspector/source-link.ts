// A link to a line of the user's code. Only the JupyterLab extension can open one.
import { button, html, setText } from "../common/dom";
import { type Opener, type Place, page } from "../common/host";

/** Where a line is: a link if it can be opened, and otherwise text. */
export class SourceLink {
  private opener: Opener | null = null;
  private readonly text = html("span");
  private readonly link = button("", () => this.opener?.(this.element), {
    class: "gl-link",
    title: "Go to this line",
  });
  readonly element = html("span.gl-quiet");

  show(place: Place): this {
    this.opener = (place.line > 0 && page.graphlabHost?.opener(place)) || null;
    const shown = this.opener ? this.link : this.text;
    setText(shown, place.where);
    if (this.element.firstChild !== shown) this.element.replaceChildren(shown);
    return this;
  }
}
