/** Charts as data. `assets/report.js` draws them with uPlot. */
import { type Content, type Html, html } from './markup.js';

export interface ChartAxis {
  readonly label: string;
  /** Values of 0 or less are then left out. */
  readonly log?: boolean;
  /** A linear y axis starts at 0, and the other ends follow the data, unless given. */
  readonly min?: number;
  readonly max?: number;
  /** Tick positions and labels, instead of round numbers. */
  readonly ticks?: readonly (readonly [at: number, label: string])[];
}

/** Indexes of the palette in `assets/report.js`. Grey is outside it, and never a default. */
export const [BLUE, ORANGE, GREEN, RED, PURPLE, GREY] = [0, 1, 2, 3, 4, -1];

interface PointLook {
  readonly label?: string;
  readonly isHollow?: boolean;
}

export interface ChartSeries {
  readonly name: string;
  /** In any order. A y that is null or not finite leaves a gap. */
  readonly points: readonly (readonly [x: number, y: number | null, look?: PointLook])[];
  /**
   * `line` unless given. `marked` is a line with a dot at each point, and `dots` a scatter. A `path`
   * joins its dots in the order given, and may have hollow ones; a `highlight` is a wide, pale path.
   */
  readonly style?: 'line' | 'dashed' | 'marked' | 'dots' | 'path' | 'highlight';
  /** Defaults to the series' index. */
  readonly colour?: number;
}

export interface Chart {
  readonly title: string;
  readonly note?: string;
  readonly x: ChartAxis;
  readonly y: ChartAxis;
  readonly series: readonly ChartSeries[];
  /** Charts with the same name share their cursor and their zoom. */
  readonly sync?: string;
  /** A range of x to shade. */
  readonly shade?: readonly [from: number, to: number];
  /** A range of x to hatch, as neither safe nor unsafe. A null end is the chart's edge. */
  readonly uncertain?: readonly [from: number | null, to: number | null];
  /** Labelled vertical lines, such as the start of a stage. */
  readonly marks?: readonly { readonly x: number; readonly label: string }[];
  readonly isTall?: boolean;
  /** Labelled horizontal lines, such as an SLO. */
  readonly levels?: readonly { readonly y: number; readonly label: string }[];
}

function roundNumbers(_key: string, value: unknown): unknown {
  const isLong = typeof value === 'number' && !Number.isInteger(value);
  return isLong ? Number(value.toPrecision(6)) : value;
}

/** Null when no series has a point to draw. */
export function chart(spec: Chart): Html | null {
  const isDrawable = (value: number | null, axis: ChartAxis): boolean =>
    value !== null && Number.isFinite(value) && !(axis.log && value <= 0);
  const series = spec.series
    .map((one, index) => ({
      ...one,
      colour: one.colour ?? index,
      points: one.points
        .filter(([x]) => isDrawable(x, spec.x))
        .map(([x, y, ...look]) => [x, isDrawable(y, spec.y) ? y : null, ...look]),
    }))
    .filter(({ points }) => points.some(([, y]) => y !== null));
  if (series.length === 0) return null;

  const data = JSON.stringify({ ...spec, series }, roundNumbers);
  const note = spec.note && html`<p class="note">${spec.note}</p>`;
  return html`<figure class="${spec.isTall && 'tall'}" data-chart="${data}"><figcaption>${spec.title}</figcaption><div class="plot"></div>${note}</figure>\n`;
}

/** Charts side by side, where the window is wide enough. */
export function chartGrid(charts: readonly Content[]): Html {
  return html`<div class="charts">${charts}</div>\n`;
}
