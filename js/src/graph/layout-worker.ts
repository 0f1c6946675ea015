// Graphviz, compiled to WebAssembly, off the page's own thread. Its first message says that it is ready.
import { Graphviz } from "@hpcc-js/wasm-graphviz";

const fail = (error: unknown) => self.postMessage({ error: String(error) });

Graphviz.load().then((graphviz) => {
  self.onmessage = ({ data }: MessageEvent<string>) => {
    try {
      self.postMessage({ json: graphviz.layout(data, "json", "dot") });
    } catch (error) {
      fail(error);
    }
  };
  self.postMessage({});
}, fail);
