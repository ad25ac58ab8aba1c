// From a file to the pixels that the graph takes, by the same steps as in Python.

const PICTURE = 900; // pixels, at most, of the copy that is shown

class UnreadablePhoto extends Error {}

// The browser turns it upright, and converts it to sRGB.
async function decoded(file) {
  let image = await createImageBitmap(file).catch(async () => {
    const isHeic = /ftyp(hei|hev|mif1|msf1)/.test(await file.slice(0, 12).text());
    throw new UnreadablePhoto(
      isHeic
        ? "this browser cannot open HEIC photos. Save it as a JPEG, or open this page in Safari"
        : "this browser cannot open it as a photo",
    );
  });
  const bitmap = image;
  // Each halving averages four pixels, as decoding a JPEG to size does.
  while (Math.min(image.width, image.height) >= 2 * grader.frame.detail) image = scaled(image, 0.5);
  const canvas = scaled(image, 1);
  bitmap.close();
  return canvas;
}

function scaled(image, scale) {
  const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white"; // behind a transparent picture
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

function pictureOf(canvas) {
  const scale = Math.min(1, PICTURE / Math.max(canvas.width, canvas.height));
  return scaled(canvas, scale).convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

function frameOf(canvas) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const [width, height] = frameSize(canvas);
  const turned = resizedAndTurned(data, 4, canvas.width, width);
  const { buffer } = resizedAndTurned(turned, 3, canvas.height, height);
  return { pixels: new Uint8Array(buffer), width, height };
}

function frameSize({ width, height }) {
  const { side, step, longest } = grader.frame;
  if (!side) return [width, height];
  const stretch = Math.sqrt(Math.min(Math.max(width / height, 1 / longest), longest));
  return [side * stretch, side / stretch].map((each) => step * Math.max(Math.round(each / step), 1));
}

// Pillow's bilinear filter along each row, which then becomes a column. Browsers' own filters differ.
function resizedAndTurned(pixels, channels, before, after) {
  const [rows, step] = [pixels.length / channels / before, before / after];
  const [reach, result] = [Math.max(step, 1), new Uint8ClampedArray(after * rows * 3)];
  for (let x = 0; x < after; x++) {
    const centre = (x + 0.5) * step - 0.5;
    const first = Math.max(Math.ceil(centre - reach), 0);
    const length = Math.min(Math.floor(centre + reach), before - 1) - first + 1;
    const weights = Float64Array.from({ length }, (_, k) => 1 - Math.abs(first + k - centre) / reach);
    const total = weights.reduce((sum, weight) => sum + weight);
    for (let y = 0; y < rows; y++) {
      for (let channel = 0; channel < 3; channel++) {
        let [sum, from] = [0, (y * before + first) * channels + channel];
        for (let k = 0; k < length; k++) sum += weights[k] * pixels[from + k * channels];
        result[(x * rows + y) * 3 + channel] = sum / total + 1e-6; // a half rounds up
      }
    }
  }
  return result;
}
