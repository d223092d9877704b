// Painting a view of one result.

const OUTLINE = [40, 255, 200];
const DOUBT = [70, 130, 255];

async function pixels(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.width, image.height);
}

export async function loadLayers(result) {
  const [image, mask, probability, uncertainty] = await Promise.all(
    [result.image, result.mask, result.probability, result.uncertainty].map(pixels),
  );
  return { image, mask: mask.data, probability: probability.data, uncertainty: uncertainty.data };
}

// Returns the share of the frame that is outlined. A `preview` threshold cuts the probability in place of the mask.
export function paint(canvas, { image, mask, probability, uncertainty }, view, preview) {
  const { width, height } = image;
  const out = new Uint8ClampedArray(image.data);
  const [levels, cut] = preview ? [probability, preview * 255] : [mask, 127];
  const reach = Math.max(1, Math.round(width / 400));
  const inside = (x, y) => x >= 0 && y >= 0 && x < width && y < height && levels[4 * (y * width + x)] > cut;
  let covered = 0;
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      const on = levels[at] > cut;
      covered += on;
      if (view === "mask") {
        out[at] = out[at + 1] = out[at + 2] = on ? 255 : 0;
      } else if (view === "uncertainty") {
        for (let c = 0; c < 3; c++) out[at + c] += ((DOUBT[c] - out[at + c]) * uncertainty[at]) / 255;
      } else if (on && !(inside(x - reach, y) && inside(x + reach, y) && inside(x, y - reach) && inside(x, y + reach))) {
        out.set(OUTLINE, at);
      }
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(new ImageData(out, width, height), 0, 0);
  return covered / (width * height);
}
