// Jupyter closes its socket on a message over 10 MB, and Colab on far less. So a large photo is
// shrunk here, and whatever remains, or cannot be decoded by this browser, travels in pieces.
const SHRINK_OVER = 2 ** 21; // bytes
const SIDE = 2048;
const PIECE = 2 ** 18;

async function shrunk(file) {
  if (file.size <= SHRINK_OVER) return file;
  try {
    const photo = await createImageBitmap(file); // upright, and drawn in sRGB
    const scale = Math.min(1, SIDE / Math.max(photo.width, photo.height));
    const [width, height] = [photo.width, photo.height].map((side) => Math.ceil(side * scale));
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" });
    pen.fillRect(0, 0, width, height);
    pen.drawImage(photo, 0, 0, width, height);
    photo.close();
    return await pen.canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
  } catch {
    return file; // HEIC, TIFF or no photo at all: Python will know
  }
}

function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

async function send(model, file) {
  const blob = await shrunk(file);
  if (blob.size > model.get("max_bytes")) throw new Error("it is too large; give its path instead");
  const [id, pieces] = [String(Math.random()), Math.ceil(blob.size / PIECE) || 1];
  for (let piece = 0; piece < pieces; piece++) {
    const data = await base64(blob.slice(piece * PIECE, (piece + 1) * PIECE));
    model.send({ id, name: file.name, piece, pieces, data });
  }
}

function render({ model, el }) {
  el.innerHTML = `<div tabindex="0" style="border:2px dashed #888;border-radius:6px;padding:1.2em;text-align:center">
    <button class="jupyter-button" style="width:auto">Choose photos</button>
    <input type="file" multiple hidden> or drop them here, or point here and paste
    <div role="status" style="min-height:1.4em"></div></div>`;
  const [zone, input, status] = ["div", "input", "[role=status]"].map((s) => el.querySelector(s));
  input.accept = model.get("accept");

  async function take(files) {
    const failures = [];
    for (const [number, file] of files.entries()) {
      status.textContent = `Sending ${number + 1} of ${files.length} …`;
      await send(model, file).catch((error) => failures.push(`Cannot send ${file.name}: ${error.message}.`));
    }
    status.textContent = failures.join(" ");
  }

  function claim(event, files) {
    event.preventDefault();
    event.stopPropagation(); // or JupyterLab would handle it too
    if (files) take([...files]);
  }

  el.querySelector("button").onclick = () => input.click();
  input.onchange = () => {
    take([...input.files]);
    input.value = ""; // or the same photo could not be chosen again
  };
  zone.ondragenter = zone.ondragover = (event) => claim(event);
  zone.ondrop = (event) => claim(event, event.dataTransfer.files);
  const paste = (event) => {
    const { files } = event.clipboardData;
    if (files.length && zone.matches(":hover, :focus-within")) claim(event, files);
  };
  document.addEventListener("paste", paste, true);
  return () => document.removeEventListener("paste", paste, true);
}

export default { render };
