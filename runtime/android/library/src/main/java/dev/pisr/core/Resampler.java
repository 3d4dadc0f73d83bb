package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

import java.util.Arrays;

/** Applies a pair of filters, down and then along, for one thread. */
final class Resampler {
  private static final int PREMULTIPLIED_PEAK = 255 * 255;

  private final Area source = new Area();
  private final Patch result = new Patch();
  private int[] row;

  static Filter[] newAxes() {
    return new Filter[] {new Filter(), new Filter()};
  }

  /** Sets {@code into} to the source pixels that an area of the output reads. */
  static Area sourceArea(Filter[] axes, Area area, Area into) {
    for (int axis = X; axis <= Y; axis++) {
      into.from[axis] = axes[axis].first[area.from[axis]];
      into.to[axis] = axes[axis].first[area.to[axis] - 1] + axes[axis].taps;
    }
    return into;
  }

  static int clamp(int value, int peak) {
    return Math.min(Math.max(value, 0), peak);
  }

  /** An area of the output, which lasts until the next call. */
  Patch resample(Filter[] axes, Patch from, Area area) {
    int count = sourceArea(axes, area, source).width() * from.channels;
    row = Patch.atLeast(row, count);
    result.cover(area, from.channels);
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
      down(axes[Y], y, from, count);
      for (int channel = 0; channel < from.channels; channel++) {
        along(axes[X], area, channel, result.at(area.from[X], y) + channel);
      }
    }
    return result;
  }

  /** The same for ARGB, with colour weighted by alpha. {@code argb} holds the source area. */
  void resamplePremultiplied(Filter[] axes, int[] argb, Area held, Area area, int[] out) {
    Filter along = axes[X], down = axes[Y];
    int count = 4 * held.width(), at = 0;
    row = Patch.atLeast(row, count);
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
      Arrays.fill(row, 0, count, 0);
      for (int tap = 0; tap < down.taps; tap++) {
        int in = (down.first[y] + tap - held.from[Y]) * held.width();
        for (int i = 0, weight = down.weights[y * down.taps + tap]; i < count; i += 4) {
          int pixel = argb[in++], share = weight * (pixel >>> 24);
          row[i] += share * 255;
          row[i + 1] += share * (pixel >> 16 & 255);
          row[i + 2] += share * (pixel >> 8 & 255);
          row[i + 3] += share * (pixel & 255);
        }
      }
      round(count, PREMULTIPLIED_PEAK);
      for (int x = area.from[X]; x < area.to[X]; x++) {
        int in = 4 * (along.first[x] - held.from[X]);
        int alpha = rounded(weigh(along, x, in, 4), PREMULTIPLIED_PEAK), pixel = (alpha + 127) / 255;
        for (int channel = 1; channel < 4; channel++) {
          int value = rounded(weigh(along, x, in + channel, 4), PREMULTIPLIED_PEAK);
          pixel = pixel << 8 | Math.min(255, (255 * value + alpha / 2) / Math.max(alpha, 1));
        }
        out[at++] = pixel;
      }
    }
  }

  private static int rounded(int sum, int peak) {
    return clamp(sum + Filter.ONE / 2 >> Filter.BITS, peak);
  }

  private void round(int count, int peak) {
    int[] sums = row;
    for (int i = 0; i < count; i++) {
      sums[i] = rounded(sums[i], peak);
    }
  }

  private void down(Filter filter, int y, Patch from, int count) {
    byte[] in = from.bytes;
    int[] sums = row, w = filter.weights;
    int at = from.at(source.from[X], filter.first[y]), stride = from.stride, k = y * filter.taps;
    if (filter.taps == 4) { // the usual number, in one pass
      int a = w[k], b = w[k + 1], c = w[k + 2], d = w[k + 3];
      for (int i = 0; i < count; i++) {
        sums[i] = a * (in[at + i] & 255) + b * (in[at + stride + i] & 255)
            + c * (in[at + 2 * stride + i] & 255) + d * (in[at + 3 * stride + i] & 255);
      }
    } else {
      Arrays.fill(sums, 0, count, 0);
      for (int tap = 0; tap < filter.taps; tap++, at += stride) {
        for (int i = 0, weight = w[k + tap]; i < count; i++) {
          sums[i] += weight * (in[at + i] & 255);
        }
      }
    }
    round(count, 255);
  }

  private void along(Filter filter, Area area, int channel, int at) {
    byte[] out = result.bytes;
    int step = result.channels, origin = channel - source.from[X] * step;
    for (int x = area.from[X], end = area.to[X]; x < end; x++, at += step) {
      out[at] = (byte) rounded(weigh(filter, x, origin + filter.first[x] * step, step), 255);
    }
  }

  private int weigh(Filter filter, int x, int at, int step) {
    int[] in = row, w = filter.weights;
    int k = x * filter.taps, sum = 0;
    if (filter.taps == 4) {
      return w[k] * in[at] + w[k + 1] * in[at + step] + w[k + 2] * in[at + 2 * step]
          + w[k + 3] * in[at + 3 * step];
    }
    for (int tap = 0; tap < filter.taps; tap++) {
      sum += w[k + tap] * in[at + tap * step];
    }
    return sum;
  }
}
