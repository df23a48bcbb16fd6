/**
 * Builds a large JPEG from small ones without encoding again, which would take a whole core at 100
 * megapixels a second. A restart marker resets the decoder, so the scan of a JPEG of one coding unit
 * is valid between two such markers in any JPEG that has the same tables.
 */

/** The side of a minimum coded unit with 4:2:0 chroma. */
export const TILE_SIDE = 16;

const MARKER = 0xff;
const START_OF_FRAME = 0xc0;
const START_OF_SCAN = 0xda;
const FIRST_RESTART = 0xd0;
const RESTART_MARKERS = 8;
const END_OF_IMAGE = 0xd9;
const MARKER_BYTES = 2;
const RESTART_AFTER_EACH_UNIT = Buffer.of(MARKER, 0xdd, 0, 4, 0, 1);

export interface Tile {
  /** The segments before the scan's data, with a restart interval. */
  readonly header: Buffer;
  /** The offset in `header` of the height, which the width follows. */
  readonly sizeAt: number;
  readonly scan: Buffer;
}

function segmentEnd(jpeg: Buffer, start: number): number {
  return start + MARKER_BYTES + jpeg.readUInt16BE(start + MARKER_BYTES);
}

function findSegment(jpeg: Buffer, type: number): number {
  let start = MARKER_BYTES;
  while (jpeg[start + 1] !== type) start = segmentEnd(jpeg, start);
  return start;
}

/** Takes a baseline JPEG of one coding unit, with the standard Huffman tables. */
export function splitTile(jpeg: Buffer): Tile {
  const scanStart = findSegment(jpeg, START_OF_SCAN);
  const dataStart = segmentEnd(jpeg, scanStart);
  const [tables, scanHeader] = [jpeg.subarray(0, scanStart), jpeg.subarray(scanStart, dataStart)];
  return {
    header: Buffer.concat([tables, RESTART_AFTER_EACH_UNIT, scanHeader]),
    // After the marker, the segment's length and the sample precision.
    sizeAt: findSegment(jpeg, START_OF_FRAME) + 5,
    scan: jpeg.subarray(dataStart, -MARKER_BYTES),
  };
}

export function joinTiles(width: number, height: number, nextTile: () => Tile): Buffer {
  const count = Math.ceil(width / TILE_SIDE) * Math.ceil(height / TILE_SIDE);
  const tiles = Array.from({ length: count }, nextTile);
  const { header, sizeAt } = tiles[0] as Tile;
  const length = tiles.reduce((sum, { scan }) => sum + scan.length + MARKER_BYTES, header.length);

  const jpeg = Buffer.allocUnsafe(length);
  let at = header.copy(jpeg);
  jpeg.writeUInt16BE(height, sizeAt);
  jpeg.writeUInt16BE(width, sizeAt + 2);
  for (const [place, { scan }] of tiles.entries()) {
    jpeg.set(scan, at);
    at += scan.length;
    jpeg[at++] = MARKER;
    jpeg[at++] = place === count - 1 ? END_OF_IMAGE : FIRST_RESTART + (place % RESTART_MARKERS);
  }
  return jpeg;
}
