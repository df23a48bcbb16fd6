import type { RequestRecord } from '../../core/record.js';
import type { HistogramData } from '../../core/run-data.js';
import type { MediaSummary } from '../../core/summary.js';
import { LatencyHistogram, rounded } from '../stats/histogram.js';
import { addCounts } from './group.js';

/** All but `requests` cover successes only. Whole numbers add up exactly in any order. */
const ZERO_COUNTS = {
  requests: 0,
  succeeded: 0,
  images: 0,
  videos: 0,
  audioClips: 0,
  audioUs: 0,
  /** Requests with a clip of unknown length. */
  unknownAudio: 0,
  bodyBytes: 0,
  /** Of the requests that have both an upload time and a TTFT. */
  uploadUs: 0,
  ttftUs: 0,
};

export interface MediaMetricsData {
  readonly counts: Readonly<typeof ZERO_COUNTS>;
  readonly upload: HistogramData;
}

/** The requests that carried images, audio or video. */
export class MediaMetrics {
  private readonly counts = { ...ZERO_COUNTS };
  private readonly upload = new LatencyHistogram();

  get wasSent(): boolean {
    return this.counts.requests > 0;
  }

  add({ media, outcome, uploadUs = null }: RequestRecord, ttftUs: number | null): void {
    if (!media) return;
    const { counts } = this;
    counts.requests++;
    if (outcome !== 'succeeded') return;

    counts.succeeded++;
    counts.images += media.images;
    counts.videos += media.videos;
    counts.audioClips += media.audioClips;
    counts.audioUs += Math.round((media.audioSeconds ?? 0) * 1e6);
    if (media.audioSeconds === null) counts.unknownAudio++;
    counts.bodyBytes += media.bodyBytes;
    this.upload.record(uploadUs);
    if (uploadUs === null || ttftUs === null) return;
    counts.uploadUs += uploadUs;
    counts.ttftUs += ttftUs;
  }

  merge(data: MediaMetricsData): void {
    addCounts(this.counts, data.counts);
    this.upload.merge(data.upload);
  }

  toData(): MediaMetricsData {
    return { counts: this.counts, upload: this.upload.toData() };
  }

  /** Undefined for a run without media. */
  summary(perSecond: (count: number | null) => number | null): MediaSummary | undefined {
    const { counts } = this;
    if (!this.wasSent) return undefined;
    const isAudioKnown = counts.audioClips > 0 && counts.unknownAudio === 0;
    const audioS = isAudioKnown ? counts.audioUs / 1e6 : null;
    return {
      images: counts.images,
      videos: counts.videos,
      audio_clips: counts.audioClips,
      audio_s: audioS,
      audio_s_per_s: perSecond(audioS),
      mean_body_bytes:
        counts.succeeded > 0 ? Math.round(counts.bodyBytes / counts.succeeded) : null,
      upload_ms: this.upload.statistics(),
      upload_share_of_ttft: counts.ttftUs > 0 ? rounded(counts.uploadUs / counts.ttftUs) : null,
    };
  }

  /** Why a field of the summary is null, given that some request of the run succeeded. */
  reasonFor(path: string): string {
    const { succeeded, audioClips, unknownAudio } = this.counts;
    if (succeeded === 0) return 'No request with media succeeded';
    if (path.startsWith('media.upload')) return 'The replies were not streamed';
    if (audioClips === 0) return 'No audio was sent';
    return unknownAudio > 0 ? 'The length of some audio is unknown' : 'Some records are lost';
  }
}
