// Runs the graphs in a thread of their own, so that the page stays responsive.

let ort, sessions;

async function unpacked(base64) {
  // The first way is much quicker, but phones from before 2025 lack it.
  const bytes = Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt());
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

async function load({ script, wasm, graphs }) {
  const [code, binary, ...models] = await Promise.all([script, wasm, ...graphs].map(unpacked));
  ort = await import(URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
  ort.env.wasm.wasmBinary = binary;
  ort.env.wasm.numThreads = 1; // more would need headers that only a server can send
  ort.env.logLevel = "error";
  const options = { graphOptimizationLevel: "disabled" }; // it takes a second, and saves little on a photo
  sessions = [];
  for (const model of models) sessions.push(await ort.InferenceSession.create(model, options));
}

// Each graph takes what it needs of the inputs, and of the earlier graphs' outputs.
async function run({ pixels, width, height, fruit }) {
  const photo = new ort.Tensor("uint8", pixels, [height, width, 3]);
  const values = { photo, frame: photo, fruit: new ort.Tensor("int64", [BigInt(fruit)], []) };
  for (const session of sessions) {
    const inputs = Object.fromEntries(session.inputNames.map((name) => [name, values[name]]));
    Object.assign(values, await session.run(inputs));
  }
  const wanted = "status found boxes fruits presence probabilities grades plausible peel days";
  const names = wanted.split(" ").filter((name) => name in values);
  return Object.fromEntries(names.map((name) => [name, nested(values[name])]));
}

function nested({ data, dims }) {
  if (!dims.length) return Number(data[0]);
  const size = data.length / dims[0];
  return Array.from({ length: dims[0] }, (_, k) =>
    nested({ data: data.subarray(k * size, (k + 1) * size), dims: dims.slice(1) }),
  );
}

onmessage = async ({ data: [task, input] }) => {
  try {
    postMessage({ result: await { load, run }[task](input) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
