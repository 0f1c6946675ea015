// The picture of a run, as an anywidget.
import type { RenderProps } from "@anywidget/types";
import { html } from "../common/dom";
import { RunView } from "./run-view";

export default {
  render({ model, el }: RenderProps) {
    const view = new RunView((step) => {
      model.set("opened", step);
      model.save_changes();
    });
    let frame = 0;
    function paint() {
      const { buffer, byteOffset, byteLength }: DataView = model.get("cells");
      view.paint({
        status: model.get("status"),
        picture: JSON.parse(model.get("picture")),
        cells: new Int16Array(buffer.slice(byteOffset, byteOffset + byteLength)),
        opened: model.get("opened"),
      });
    }
    for (const trait of ["status", "picture", "cells", "opened"]) {
      model.on(`change:${trait}`, () => {
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(paint);
      });
    }
    el.append(html("style", STYLE), view.element);
    paint();
    return () => cancelAnimationFrame(frame);
  },
};
