// Runs in the browser, in one script with report.js. Draws what uPlot cannot: ranges, labelled lines
// and paths. Sizes are in CSS pixels.

/** Runs `paint` clipped to the plotting area, with functions that give a value's position. */
function inPlotArea(plot, paint) {
  const { ctx } = plot;
  const ratio = ctx.canvas.width / plot.width;
  const [left, top, width, height] = ['left', 'top', 'width', 'height'].map(
    (side) => plot.bbox[side] / ratio,
  );
  ctx.save();
  ctx.scale(ratio, ratio);
  ctx.beginPath();
  ctx.rect(left, top, width, height);
  ctx.clip();
  ctx.setLineDash([]);
  paint({
    ctx,
    left,
    top,
    right: left + width,
    bottom: top + height,
    xAt: (x) => plot.valToPos(x, 'x', true) / ratio,
    yAt: (y) => plot.valToPos(y, 'y', true) / ratio,
  });
  ctx.restore();
}

function strokeThrough(ctx, positions, colour, width) {
  ctx.beginPath();
  for (const [x, y] of positions) ctx.lineTo(x, y);
  Object.assign(ctx, {
    strokeStyle: colour,
    lineWidth: width,
    lineCap: 'round',
    lineJoin: 'round',
  });
  ctx.stroke();
}

function hatch({ ctx, top, bottom }, from, to) {
  const height = bottom - top;
  ctx.save();
  ctx.beginPath();
  ctx.rect(from, top, to - from, height);
  ctx.clip();
  for (let x = from - height; x < to; x += 7) {
    const ends = [
      [x, bottom],
      [x + height, top],
    ];
    strokeThrough(ctx, ends, '#e8830c70', 1);
  }
  ctx.restore();
}

// biome-ignore lint/correctness/noUnusedVariables: report.js calls it.
function drawBackdrop(plot, { shade, uncertain }) {
  inPlotArea(plot, (area) => {
    const { ctx, left, right, top, bottom, xAt } = area;
    if (shade) {
      const [from, to] = shade.map(xAt);
      ctx.fillStyle = '#79818d1c';
      ctx.fillRect(from, top, to - from, bottom - top);
    }
    if (uncertain) {
      const [from, to] = uncertain.map((x) => x && xAt(x));
      hatch(area, Math.max(left, from ?? left), Math.min(right, to ?? right));
    }
  });
}

const LINE_HEIGHT = 13;
const DOT_RADIUS = 4;

/** Writes each label near its anchor, where it covers no dot and no other label. */
class Labels {
  constructor(area) {
    this.area = area;
    this.taken = [];
    this.onLines = [];
    Object.assign(area.ctx, { font: FONT, textAlign: 'left', textBaseline: 'top' });
  }

  reserve(x, y, radius) {
    this.taken.push({ x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius });
  }

  /** A label crosses such a line only if it has no other place. */
  avoidLine([fromX, fromY], [toX, toY]) {
    const steps = Math.ceil(Math.min(200, Math.hypot(toX - fromX, toY - fromY) / 6));
    for (let step = 1; step < steps; step++) {
      const share = step / steps;
      const [x, y] = [fromX + (toX - fromX) * share, fromY + (toY - fromY) * share];
      this.onLines.push({ x, y, width: 1, height: 1 });
    }
  }

  isFree({ x, y, width, height }, obstacles) {
    const { left, top, right, bottom } = this.area;
    const overlaps = (box) =>
      x < box.x + box.width && box.x < x + width && y < box.y + box.height && box.y < y + height;
    const isInside = x >= left && y >= top && x + width <= right && y + height <= bottom;
    return isInside && !obstacles.some(overlaps);
  }

  /** A label with no room is left out. One that is far from its anchor gets a line to it. */
  write(text, x, y, colour, rows = [0, 1, -1, 2, -2, 3, -3, 4]) {
    const { ctx } = this.area;
    const width = ctx.measureText(text).width;
    const boxes = rows.flatMap((row) =>
      [x + 6, x - 6 - width].map((left) => {
        const top = y - LINE_HEIGHT - 1 + row * (LINE_HEIGHT + 2);
        return { x: left, y: top, width, height: LINE_HEIGHT, isFar: row < 0 || row > 1 };
      }),
    );
    const free = boxes.filter((one) => this.isFree(one, this.taken));
    const box = free.find((one) => !one.isFar && this.isFree(one, this.onLines)) ?? free[0];
    if (box === undefined) return;

    this.taken.push(box);
    const nearCorner = [box.x > x ? box.x : box.x + width, box.y + LINE_HEIGHT / 2];
    if (box.isFar) strokeThrough(ctx, [[x, y], nearCorner], colour, 0.5);
    ctx.fillStyle = colour;
    ctx.fillText(text, box.x, box.y);
  }
}

function dotsOf({ xAt, yAt }, series) {
  return series.points
    .filter(([, y]) => y !== null)
    .map(([x, y, look]) => ({ ...look, colour: colourOf(series), at: [xAt(x), yAt(y)] }));
}

/** A null ends one stretch of it. */
function drawHighlight({ ctx, xAt, yAt }, series) {
  const stretches = [[]];
  for (const [x, y] of series.points) {
    if (y === null) stretches.push([]);
    else stretches.at(-1).push([xAt(x), yAt(y)]);
  }
  for (const positions of stretches.filter(({ length }) => length > 0)) {
    // The first position comes twice, so that a lone point is drawn too.
    const [x, y] = positions[0];
    strokeThrough(ctx, [[x + 0.1, y], ...positions], `${colourOf(series)}40`, 16);
  }
}

function drawPath(area, series, labels) {
  const { ctx } = area;
  const colour = colourOf(series);
  const dots = dotsOf(area, series);
  if (series.style === 'highlight') {
    drawHighlight(area, series);
    return;
  }

  dots.forEach((dot, index) => {
    const before = dots[index - 1] ?? dot;
    labels.avoidLine(before.at, dot.at);
    const isFaint = dot.isHollow || before.isHollow;
    strokeThrough(ctx, [before.at, dot.at], isFaint ? `${colour}50` : colour, 1.75);
  });
  for (const { at, isHollow } of dots) {
    ctx.beginPath();
    ctx.arc(...at, DOT_RADIUS, 0, 2 * Math.PI);
    Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.5 });
    if (isHollow) ctx.stroke();
    else ctx.fill();
  }
}

// biome-ignore lint/correctness/noUnusedVariables: report.js calls it.
function drawAnnotations(plot, { series, levels = [], marks = [] }) {
  inPlotArea(plot, (area) => {
    const { ctx, left, right, top, bottom, xAt, yAt } = area;
    const labels = new Labels(area);
    const shown = series.filter((_, index) => plot.series[index + 1].show);
    for (const one of shown.filter(isPath)) drawPath(area, one, labels);
    const dots = shown.flatMap((one) => dotsOf(area, one)).filter(({ label }) => label);
    for (const { at } of dots) labels.reserve(...at, DOT_RADIUS);

    for (const { x, label } of marks) {
      const ends = [top, bottom].map((y) => [xAt(x), y]);
      strokeThrough(ctx, ends, AXIS_COLOUR, 1.25);
      labels.write(label, xAt(x), top, AXIS_COLOUR, [1]);
    }
    for (const { y, label } of levels) {
      const ends = [left, right].map((x) => [x, yAt(y)]);
      strokeThrough(ctx, ends, PALETTE[3], 1);
      labels.write(label, left, yAt(y), PALETTE[3], [0, 1, 2, -1]);
    }
    for (const { label, at, colour } of dots) labels.write(label, ...at, colour);
  });
}
