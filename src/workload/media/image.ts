/**
 * Synthetic images: a grid of squares in random colours, which still differ after a server has
 * scaled them down, under a grain that gives the file the weight of a photo.
 */
import sharp, { type Sharp } from 'sharp';
import { keyedRandom, type Random } from '../../core/random.js';
import type { SyntheticImage } from '../../core/turn.js';
import { joinTiles, splitTile, TILE_SIDE, type Tile } from './jpeg-tiles.js';

const CHANNELS = 3;
/** The range of the grain, in levels: about 2 bits a pixel as JPEG, and 12 as PNG. */
const GRAIN = { jpeg: 26, png: 6 };
const JPEG_SETTINGS = { quality: 85, chromaSubsampling: '4:2:0', optimiseCoding: false };
const PNG_SETTINGS = { compressionLevel: 1, adaptiveFiltering: true };
const TILE_CHOICES = 64;
/** An image has at least this many squares each way, so that no two are alike by chance. */
const MIN_SQUARES = 4;

// No image is encoded twice, and libvips' own threads would compete with the workers.
sharp.cache(false);
sharp.concurrency(1);

interface Picture {
  readonly width: number;
  readonly height: number;
  readonly squareSide: number;
  readonly grain: number;
}

function draw({ width, height, squareSide, grain }: Picture, random: Random): Sharp {
  const pixels = Buffer.allocUnsafe(width * height * CHANNELS);
  const colours = new Uint8Array(Math.ceil(width / squareSide) * CHANNELS);
  // A call to `random` for each pixel would take longer than the encoder does.
  let bits = Math.ceil(random() * 2 ** 31);
  let at = 0;
  for (let y = 0; y < height; y++) {
    if (y % squareSide === 0) colours.set(colours.map(() => random() * (256 - grain)));
    for (let x = 0; x < width; x++) {
      bits ^= bits << 13;
      bits ^= bits >>> 17;
      bits ^= bits << 5;
      const shade = ((bits & 0xff) * grain) >> 8;
      const colour = Math.floor(x / squareSide) * CHANNELS;
      for (let channel = 0; channel < CHANNELS; channel++) {
        pixels[at++] = (colours[colour + channel] as number) + shade;
      }
    }
  }
  return sharp(pixels, { raw: { width, height, channels: CHANNELS } });
}

let tileBank: Promise<Tile[]> | undefined;

function encodeTiles(): Promise<Tile[]> {
  const picture = { width: TILE_SIDE, height: TILE_SIDE, squareSide: TILE_SIDE, grain: GRAIN.jpeg };
  const encode = (_: unknown, tile: number): Promise<Tile> =>
    draw(picture, keyedRandom(tile, 'tile')).jpeg(JPEG_SETTINGS).toBuffer().then(splitTile);
  return Promise.all(Array.from({ length: TILE_CHOICES }, encode));
}

export async function encodeImage({ key, width, height, format }: SyntheticImage): Promise<Buffer> {
  const random = keyedRandom(key, 'pixels');
  const squareSide = Math.min(TILE_SIDE, Math.ceil(Math.min(width, height) / MIN_SQUARES));
  const picture = { width, height, squareSide, grain: GRAIN[format] };
  if (format === 'png') return draw(picture, random).png(PNG_SETTINGS).toBuffer();
  if (squareSide < TILE_SIDE) return draw(picture, random).jpeg(JPEG_SETTINGS).toBuffer();

  tileBank ??= encodeTiles();
  const tiles = await tileBank;
  return joinTiles(width, height, () => tiles[Math.floor(random() * tiles.length)] as Tile);
}
