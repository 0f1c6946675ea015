// Layers by steps, as a heatmap.

import { html } from "../common/dom";
import { BAD, colourAt, decades, isLevel, NONE, PER_DECADE, RAMP, short, ZERO } from "./scales";

const [ZERO_COLOUR, BAD_COLOUR] = [
  [128, 128, 128],
  [232, 48, 160],
];

export function cellText(cell: number | undefined): string {
  if (cell === undefined || cell === NONE) return "none";
  return cell === ZERO ? "0" : cell === BAD ? "NaN or inf" : short(10 ** (cell / PER_DECADE));
}

/** One pixel for each cell. Where there is no number, the hatching behind it shows. */
export function drawMap(rows: Int16Array[], columns: number, absent: string) {
  const cells = new Int16Array(rows.length * columns);
  for (const [i, row] of rows.entries()) cells.set(row, i * columns);
  const [low, high] = decades(cells);
  const canvas = html("canvas", { width: columns, height: rows.length });
  if (cells.length) {
    const image = new ImageData(columns, rows.length);
    cells.forEach((cell, i) => {
      const share = (cell / PER_DECADE - low) / (high - low);
      const colour = isLevel(cell) ? colourAt(share) : cell === BAD ? BAD_COLOUR : ZERO_COLOUR;
      image.data.set([...colour, cell === NONE ? 0 : 255], 4 * i);
    });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
  }
  const swatch = (paint: string, text: string) =>
    html("span", html("i", { style: paint && `background:${paint}` }), text);
  const ramp = `background:linear-gradient(90deg,${RAMP.map((colour) => `rgb(${colour})`)})`;
  const legend = html(
    "div.gl-key",
    html(
      "span",
      `≤ ${short(10 ** low)}`,
      html("i.gl-ramp", { style: ramp }),
      `≥ ${short(10 ** high)}`,
    ),
    ...(cells.includes(NONE) ? [swatch("", absent)] : []),
    ...(cells.includes(ZERO) ? [swatch(`rgb(${ZERO_COLOUR})`, "0")] : []),
    ...(cells.includes(BAD) ? [swatch(`rgb(${BAD_COLOUR})`, "NaN or inf")] : []),
  );
  return { canvas, legend };
}
