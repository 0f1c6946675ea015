// Graphviz, compiled to WebAssembly, off the page's own thread.
import { Graphviz } from "@hpcc-js/wasm-graphviz";

self.onmessage = async ({ data }: MessageEvent<string>) => {
  try {
    self.postMessage({ json: (await Graphviz.load()).layout(data, "json", "dot") });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
