// Fitting text into boxes.

const LONGEST_NAME = 22;

export type Ruler = (text: string, font?: "bold" | "small") => number;

export function ruler(fontFamily: string): Ruler {
  const context = document.createElement("canvas").getContext("2d");
  const fonts = { plain: "13px", bold: "600 13px", small: "12px" };
  const known = new Map<string, number>();
  return (text, font) => {
    if (!context) return text.length * 8;
    const key = `${font} ${text}`;
    if (!known.has(key)) {
      context.font = `${fonts[font ?? "plain"]} ${fontFamily}`;
      known.set(key, context.measureText(text).width);
    }
    return known.get(key) ?? 0;
  };
}

export function shortened(name: string, longest = LONGEST_NAME): string {
  const letters = [...name];
  if (letters.length <= longest) return name;
  const head = Math.min(8, longest >> 1);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - longest).join("")}`;
}

/** A name without the part that the frames around it already say. */
export function within(name: string, frames: { name: string }[]): string {
  for (const frame of frames.toReversed()) {
    const scope = frame.name.replace(/ ↻$/, "");
    for (const prefix of [`${scope}/`, `${scope.replaceAll("/", ".")}.`]) {
      if (name.startsWith(prefix) && name !== prefix) return name.slice(prefix.length);
    }
  }
  return name;
}

export const counted = (count: number, thing: string) =>
  `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
