import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';

/** Opens an image, or a data URI of one, with decoders that share nothing with the encoder. */
export function decodeImage(image) {
  const bytes = typeof image === 'string' ? Buffer.from(image.split(',').at(-1), 'base64') : image;
  const isPng = bytes[1] === 0x50;
  const { width, height, data } = isPng
    ? PNG.sync.read(bytes)
    : jpeg.decode(bytes, { tolerantDecoding: false });
  return { format: isPng ? 'png' : 'jpeg', width, height, pixels: data };
}

/** The red of a grid of pixels, in coarse steps: what is left after a server scales it down. */
export function thumbnail({ width, height, pixels }) {
  const cells = Array.from({ length: 16 }, (_, cell) => {
    const x = Math.floor((((cell % 4) + 0.5) * width) / 4);
    const y = Math.floor(((Math.floor(cell / 4) + 0.5) * height) / 4);
    return pixels[(y * width + x) * 4] >> 5;
  });
  return cells.join('');
}
