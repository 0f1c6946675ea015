import { LabIcon } from "@jupyterlab/ui-components";

/** Two inputs and an op, in the explorer's colours for values and gradients. */
export const icon = new LabIcon({
  name: "graphlab:graph",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" width="16">
    <path d="M4 4l8 4-8 4" fill="none" stroke="#8a92a0" stroke-width="1.3"/>
    <g class="jp-icon-selectable" fill="#2f86db">
      <circle cx="4" cy="4" r="2.3"/><circle cx="4" cy="12" r="2.3"/>
    </g>
    <circle class="jp-icon-selectable" cx="12" cy="8" r="2.7" fill="#e0701c"/>
  </svg>`,
});
