// Runs in the browser, and draws each `figure[data-chart]`. ../chart.ts has the types.

// Mid tones are legible on light and dark, so a canvas needs no redraw for a theme or for print.
const PALETTE = [
  '#3b82f6',
  '#e8830c',
  '#16a36a',
  '#e5484d',
  '#a466e8',
  '#0ea5b7',
  '#d6549f',
  '#998a2e',
];
const AXIS_COLOUR = '#79818d';
const GRID = { stroke: '#79818d30', width: 1 };
const FONT = '12px system-ui, sans-serif';
const HEIGHT = 220;
const TALL_HEIGHT = 380;

const plots = [];
const precise = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 4 });
const compact = new Intl.NumberFormat('en-US', {
  maximumSignificantDigits: 4,
  notation: 'compact',
});

const colourOf = (series) => PALETTE[series.colour % PALETTE.length] ?? AXIS_COLOUR;
const isPath = ({ style }) => style === 'path' || style === 'highlight';
const tickText = (value) => (value === null ? '' : (value < 1e5 ? precise : compact).format(value));

/** uPlot needs one ascending x column. Lines share rows; each scatter point has its own. */
function columnsOf(spec) {
  const rows = new Map();
  spec.series.forEach((series, index) => {
    for (const [x, y] of series.points) {
      const key = series.style === 'dots' || isPath(series) ? Symbol() : x;
      if (!rows.has(key)) rows.set(key, [x]);
      rows.get(key)[index + 1] = y;
    }
  });
  const sorted = [...rows.values()].sort((first, second) => first[0] - second[0]);
  return Array.from({ length: spec.series.length + 1 }, (_, at) => sorted.map((row) => row[at]));
}

function axisOptions(axis, size) {
  return {
    label: axis.label,
    labelFont: FONT,
    labelSize: 18,
    font: FONT,
    size,
    stroke: AXIS_COLOUR,
    grid: GRID,
    ticks: { ...GRID, size: 4 },
    values: (_, splits) => splits.map(tickText),
    ...(axis.ticks && {
      splits: (_plot, _axis, min, max) =>
        axis.ticks.map(([at]) => at).filter((at) => at >= min && at <= max),
      filter: (_, splits) => splits,
      values: (_, splits) => splits.map((at) => new Map(axis.ticks).get(at)),
    }),
  };
}

function xRange({ x, series, marks = [], uncertain = [] }, values) {
  const ends = [values[0], values.at(-1), ...marks.map((mark) => mark.x), ...uncertain];
  const known = ends.filter((end) => end !== null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  // The last point's label needs room.
  if (series.some(isPath)) return [x.min ?? 0, x.max ?? most * 1.15];
  const hasDots = series.some(({ style }) => style === 'dots' || style === 'marked');
  if (x.log) return [x.min ?? least / 1.1, x.max ?? most * 1.1];
  const margin = least === most ? Math.abs(least) / 10 || 1 : hasDots ? (most - least) / 30 : 0;
  return [x.min ?? least - margin, x.max ?? most + margin];
}

function yRange({ y, series, levels = [] }, least, most) {
  const top = Math.max(most ?? 1, ...levels.map((level) => level.y));
  const bottom = Math.min(least ?? top, ...levels.map((level) => level.y || top));
  const headroom = levels.length > 0 || series.some(isPath) ? 1.15 : 1.08;
  const [low, high] = y.log
    ? uPlot.rangeLog(bottom, top * headroom, 10, true)
    : [Math.min(0, least ?? 0), top * headroom || 1];
  return [y.min ?? low, y.max ?? high];
}

function seriesOptions(series) {
  const colour = colourOf(series);
  const isScatter = series.style === 'dots';
  const isLone = series.points.filter(([, y]) => y !== null).length === 1;
  return {
    label: series.name,
    stroke: colour,
    width: 1.75,
    dash: series.style === 'dashed' ? [8, 6] : undefined,
    paths: isScatter || isPath(series) ? () => null : undefined,
    value: (_, value) => (value === null || value === undefined ? '' : precise.format(value)),
    points: {
      show: !isPath(series) && (isScatter || isLone || series.style === 'marked'),
      // A value between two gaps has no line, and would not be seen.
      filter: (plot, index, isShown) => (isShown ? null : lonePoints(plot.data[index])),
      size: isScatter ? (series.points.length > 100 ? 4 : 8) : 6,
      width: 0,
      fill: isScatter ? `${colour}a0` : colour,
    },
  };
}

function lonePoints(values) {
  const isLone = (at) => values[at] !== null && values[at - 1] === null && values[at + 1] === null;
  return values.map((_, at) => at).filter(isLone);
}

/** The chart with its title and legend, on the page's background, as a PNG download. */
function saveImage(plot, spec) {
  const source = plot.ctx.canvas;
  const scale = source.width / plot.width;
  const image = document.createElement('canvas');
  image.width = source.width;
  image.height = source.height + (40 + spec.series.length * 18) * scale;

  const context = image.getContext('2d');
  const { backgroundColor, color } = getComputedStyle(document.body);
  const title = [document.body.dataset.mark, spec.title].filter(Boolean).join(': ');
  context.fillStyle = backgroundColor;
  context.fillRect(0, 0, image.width, image.height);
  context.drawImage(source, 0, 28 * scale);
  context.scale(scale, scale);
  context.font = '600 14px system-ui, sans-serif';
  context.fillStyle = color;
  context.fillText(title, 12, 20, plot.width - 24);
  context.font = FONT;
  spec.series.forEach((series, index) => {
    const sample = { dashed: '- -', dots: '●', highlight: '▬' }[series.style] ?? '—';
    context.fillStyle = colourOf(series);
    context.fillText(`${sample}  ${series.name}`, 70, plot.height + 44 + index * 18);
  });

  const link = document.createElement('a');
  link.download = `${title.toLowerCase().replace(/[^a-z0-9]+/g, '-')}.png`;
  link.href = image.toDataURL('image/png');
  link.click();
}

function draw(figure) {
  const spec = JSON.parse(figure.dataset.chart);
  const container = figure.querySelector('.plot');
  const columns = columnsOf(spec);
  const whole = xRange(spec, columns[0]);
  const isAll = (min, max) =>
    columns[0].length === 1 || (min === columns[0][0] && max === columns[0].at(-1));
  const options = {
    width: container.clientWidth,
    height: spec.isTall ? TALL_HEIGHT : HEIGHT,
    padding: [10, 18, 0, 0],
    cursor: spec.sync ? { sync: { key: spec.sync } } : {},
    legend: {
      markers: {
        width: (_, at) => (spec.series[at - 1].style === 'highlight' ? 6 : 2),
        dash: (_, at) => (spec.series[at - 1].style === 'dashed' ? 'dashed' : 'solid'),
      },
    },
    scales: {
      x: {
        time: false,
        distr: spec.x.log ? 3 : 1,
        range: (_, min, max) => (isAll(min, max) ? whole : [min, max]),
      },
      y: { distr: spec.y.log ? 3 : 1, range: (_, min, max) => yRange(spec, min, max) },
    },
    axes: [axisOptions(spec.x, 26), axisOptions(spec.y, 54)],
    series: [
      { label: spec.x.label, class: spec.x.ticks ? 'hidden-x' : 'hover-x' },
      ...spec.series.map(seriesOptions),
    ],
    hooks: {
      drawAxes: [(plot) => drawBackdrop(plot, spec)],
      draw: [(plot) => drawAnnotations(plot, spec)],
    },
  };
  const plot = new uPlot(options, columns, container);
  plots.push({ plot, container });

  const button = document.createElement('button');
  button.textContent = 'Save PNG';
  button.addEventListener('click', () => saveImage(plot, spec));
  figure.querySelector('figcaption').append(button);
}

function fitToWindow() {
  for (const { plot, container } of plots) {
    if (plot.width !== container.clientWidth)
      plot.setSize({ width: container.clientWidth, height: plot.height });
  }
}

document.querySelectorAll('figure[data-chart]').forEach(draw);
// Drawing the charts may have added a scroll bar, which changes their width.
fitToWindow();
addEventListener('resize', fitToWindow);
