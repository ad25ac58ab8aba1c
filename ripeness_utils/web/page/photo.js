// From a file to the pixels that the graph takes, by the same steps as in Python.

const LARGEST = 300e6; // bytes
const PICTURE = 900; // pixels, at most, of the copy that is shown
const NO_HEIC = "this browser cannot open HEIC photos. Save it as a JPEG, or open this page in Safari";

class UnreadablePhoto extends Error {}

// The browser turns it upright, and converts it to sRGB.
async function decoded(file) {
  if (file.size > LARGEST) throw new UnreadablePhoto(`larger than ${LARGEST / 1e6} MB`);
  if (isCutShort(new DataView(await file.arrayBuffer()))) throw new UnreadablePhoto("the file is cut short");
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    // Waiting for `decode()` instead would decode all pixels, and take four times as long.
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror }));
    const spare = Math.min(image.width, image.height) / grader.frame.detail;
    return scaled(image, 0.5 ** Math.max(Math.floor(Math.log2(spare)), 0)); // as a JPEG decodes to size
  } catch {
    const isHeic = /ftyp(hei|hev|mif1|msf1)/.test(await file.slice(0, 12).text());
    throw new UnreadablePhoto(isHeic ? NO_HEIC : "this browser cannot open it as a photo. If it is one, save it as a JPEG");
  } finally {
    URL.revokeObjectURL(image.src);
  }
}

// A browser shows what there is of such a JPEG or PNG, and says nothing.
function isCutShort(bytes) {
  const [JPEG, SCAN, END, PNG] = [0xffd8, 0xffda, 0xffd9, 0x8950];
  const kind = bytes.byteLength > 1 && bytes.getUint16(0);
  if (kind === PNG) return !new TextDecoder("latin1").decode(bytes).includes("IEND");
  if (kind !== JPEG) return false;
  let place = 2; // past the headers first, where a thumbnail has an end of its own
  while (place + 4 < bytes.byteLength && bytes.getUint16(place) !== SCAN) {
    if (bytes.getUint8(place) !== 0xff || bytes.getUint8(place + 1) === 0xff) place++; // padding
    else place += 2 + bytes.getUint16(place + 2);
  }
  for (let end = bytes.byteLength - 2; end > place; end--) if (bytes.getUint16(end) === END) return false;
  return true;
}

function scaled(image, scale) {
  const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white"; // behind a transparent picture
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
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
  return [side * stretch, side / stretch].map((each) => step * Math.max(rounded(each / step), 1));
}

// As in Python, a half goes to the even number.
const rounded = (number) => (number % 1 === 0.5 ? 2 * Math.round(number / 2) : Math.round(number));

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
        const from = (y * before + first) * channels + channel;
        let sum = 0;
        for (let k = 0; k < length; k++) sum += weights[k] * pixels[from + k * channels];
        result[(x * rows + y) * 3 + channel] = sum / total + 1e-6; // a half rounds up
      }
    }
  }
  return result;
}
