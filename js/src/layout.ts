// One worker lays out every graph on the page, one at a time.

let worker: Worker | null = null;
let queue: Promise<unknown> = Promise.resolve();
let workerUrl: string | undefined;

/** Graphviz's JSON. It gives up, also in the middle, at the signal or after some milliseconds. */
export function layOut(dot: string, signal: AbortSignal, patience: number): Promise<string> {
  const result = queue.then(() =>
    run(dot, AbortSignal.any([signal, AbortSignal.timeout(patience)])),
  );
  queue = result.catch(() => {});
  return result;
}

function run(dot: string, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  workerUrl ??= URL.createObjectURL(new Blob([LAYOUT_WORKER], { type: "text/javascript" }));
  worker ??= new Worker(workerUrl); // a page opened from a file cannot start a module
  const running = worker;
  const finished = new AbortController();
  return new Promise<string>((resolve, reject) => {
    const fail = (reason: unknown) => {
      running.terminate();
      worker = null;
      reject(reason);
    };
    signal.addEventListener("abort", () => fail(signal.reason), { signal: finished.signal });
    running.onerror = (event) => fail(new Error(event.message ?? "the worker did not start"));
    running.onmessage = ({ data }) =>
      data.error ? fail(new Error(data.error)) : resolve(data.json);
    running.postMessage(dot);
  }).finally(() => finished.abort());
}
