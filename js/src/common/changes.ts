/** A function that says whether its arguments differ from those of its last call. */
export function changeDetector(): (...now: unknown[]) => boolean {
  let last: unknown[] = [];
  return (...now) => {
    const changed = now.some((part, i) => part !== last[i]);
    last = now;
    return changed;
  };
}
