// Keeping the keyboard inside the explorer. In a notebook a stray key can delete the cell.

const OUT_OF_REACH = ":disabled, [hidden], .gl-off, details:not([open]) > :not(summary)";

export function keepFocus(root: HTMLElement, signal: AbortSignal): void {
  let held: Element = root;
  /** A control that is removed, hidden or disabled drops the focus onto the page. */
  const recover = () => {
    const { activeElement } = root.getRootNode() as Document | ShadowRoot;
    const dropped = !activeElement || activeElement === held || activeElement === document.body;
    if (dropped && (!held.isConnected || held.closest(OUT_OF_REACH))) {
      root.focus({ preventScroll: true });
    }
  };
  const changes = new MutationObserver(recover);
  root.addEventListener("focusin", ({ target }) => {
    held = target as Element;
    // JupyterLab looks for this on the very element that has the focus.
    held.setAttribute("data-lm-suppress-shortcuts", "true");
    const attributeFilter = ["hidden", "disabled", "open"];
    if (held === root) changes.disconnect();
    else changes.observe(root, { subtree: true, childList: true, attributeFilter });
  });
  root.addEventListener("focusout", ({ relatedTarget }) => {
    changes.disconnect();
    if (!relatedTarget) queueMicrotask(recover);
  });
  signal.addEventListener("abort", () => changes.disconnect());
}
