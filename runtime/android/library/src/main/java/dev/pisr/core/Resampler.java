package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

import java.util.Arrays;

/**
 * Applies a pair of filters, down and then along, for one thread. The usual numbers of taps have
 * loops of their own, which are several times as fast.
 */
final class Resampler {
  private static final int PREMULTIPLIED_PEAK = 255 * 255;

  /** RGB is filtered as three 21-bit lanes of one long. This is 1 in each. */
  private static final long LANES = 1L | 1L << 21 | 1L << 42;

  private final Area source = new Area();
  private final Patch result = new Patch();
  private int[] row;
  private long[] rgbRow = {};

  // The last four source rows, widened so that loops over them can be vectorized.
  private final int[][] lines = new int[4][];
  private final long[][] rgbLines = new long[4][0];
  private final int[] lineNumbers = new int[4];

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

  /** An area of the output, of one channel or three, which lasts until the next call. */
  Patch resample(Filter[] axes, Patch from, Area area) {
    sourceArea(axes, area, source);
    result.cover(area, from.channels);
    Arrays.fill(lineNumbers, -1);
    for (int left = area.from[X], y = area.from[Y]; y < area.to[Y]; y++) {
      if (from.channels == 1) {
        down(axes[Y], y, from);
        along(axes[X], left, area.to[X], result.at(left, y));
      } else {
        downRgb(axes[Y], y, from);
        alongRgb(axes[X], left, area.to[X], result.at(left, y));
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
        int alpha = rounded(weigh(along, x, in, 4), PREMULTIPLIED_PEAK);
        int pixel = (alpha + 127) / 255;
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

  private void down(Filter filter, int y, Patch from) {
    int count = source.width();
    int[] sums = row = Patch.atLeast(row, count);
    Arrays.fill(sums, 0, count, 0);
    for (int tap = 0; tap < filter.taps; tap++) {
      int[] in = line(from, filter.first[y] + tap, count);
      for (int i = 0, weight = filter.weights[y * filter.taps + tap]; i < count; i++) {
        sums[i] += weight * in[i];
      }
    }
    round(count, 255);
  }

  private int[] line(Patch from, int y, int count) {
    int[] line = lines[y & 3] = Patch.atLeast(lines[y & 3], count);
    if (lineNumbers[y & 3] != y) {
      lineNumbers[y & 3] = y;
      byte[] in = from.bytes;
      for (int i = 0, at = from.at(source.from[X], y); i < count; i++) {
        line[i] = in[at + i] & 255;
      }
    }
    return line;
  }

  private void along(Filter filter, int left, int right, int at) {
    byte[] out = result.bytes;
    int[] in = row, w = filter.weights, first = filter.first;
    int origin = source.from[X];
    if (filter.taps == 4) {
      for (int x = left; x < right; x++) {
        int i = first[x] - origin, k = 4 * x;
        int sum = w[k] * in[i] + w[k + 1] * in[i + 1] + w[k + 2] * in[i + 2] + w[k + 3] * in[i + 3];
        out[at + x - left] = (byte) rounded(sum, 255);
      }
    } else if (filter.taps == 2) {
      for (int x = left; x < right; x++) {
        int i = first[x] - origin;
        out[at + x - left] = (byte) rounded(w[2 * x] * in[i] + w[2 * x + 1] * in[i + 1], 255);
      }
    } else {
      for (int x = left; x < right; x++) {
        out[at + x - left] = (byte) rounded(weigh(filter, x, first[x] - origin, 1), 255);
      }
    }
  }

  /** Rounds and clamps each lane of a sum. The kernels overshoot 0...255 by less than 128. */
  private static long roundedRgb(long sum) {
    long biased = sum + (128 * Filter.ONE + Filter.ONE / 2) * LANES >>> Filter.BITS & 511 * LANES;
    long value = biased + 128 * LANES; // bit 8 now means in range, and bit 9 means over
    long inside = value & 256 * LANES, over = value >>> 1 & 256 * LANES;
    return value & inside - (inside >>> 8) | over - (over >>> 8);
  }

  private void downRgb(Filter filter, int y, Patch from) {
    int count = source.width();
    long[] sums = rgbRow = rgbRow.length < count ? new long[count] : rgbRow;
    Arrays.fill(sums, 0, count, 0);
    for (int tap = 0; tap < filter.taps; tap++) {
      long[] in = rgbLine(from, filter.first[y] + tap, count);
      long weight = filter.weights[y * filter.taps + tap];
      for (int i = 0; i < count; i++) {
        sums[i] += weight * in[i];
      }
    }
    for (int i = 0; i < count; i++) {
      sums[i] = roundedRgb(sums[i]);
    }
  }

  private long[] rgbLine(Patch from, int y, int count) {
    long[] line = rgbLines[y & 3] =
        rgbLines[y & 3].length < count ? new long[count] : rgbLines[y & 3];
    if (lineNumbers[y & 3] != y) {
      lineNumbers[y & 3] = y;
      byte[] in = from.bytes;
      for (int i = 0, start = from.at(source.from[X], y); i < count; i++) {
        int at = start + 3 * i;
        line[i] = in[at] & 255L | (in[at + 1] & 255L) << 21 | (in[at + 2] & 255L) << 42;
      }
    }
    return line;
  }

  private void alongRgb(Filter filter, int left, int right, int start) {
    byte[] out = result.bytes;
    long[] in = rgbRow;
    int[] w = filter.weights, first = filter.first;
    if (filter.taps == 4) {
      for (int x = left, origin = source.from[X]; x < right; x++) {
        int i = first[x] - origin, k = 4 * x;
        long sum =
            w[k] * in[i] + w[k + 1] * in[i + 1] + w[k + 2] * in[i + 2] + w[k + 3] * in[i + 3];
        putRgb(out, start + 3 * (x - left), sum);
      }
      return;
    }
    for (int x = left, taps = filter.taps; x < right; x++) {
      long sum = 0;
      for (int tap = 0, i = first[x] - source.from[X]; tap < taps; tap++) {
        sum += w[x * taps + tap] * in[i + tap];
      }
      putRgb(out, start + 3 * (x - left), sum);
    }
  }

  private static void putRgb(byte[] out, int at, long sum) {
    long pixel = roundedRgb(sum);
    out[at] = (byte) pixel;
    out[at + 1] = (byte) (pixel >>> 21);
    out[at + 2] = (byte) (pixel >>> 42);
  }

  private int weigh(Filter filter, int x, int at, int step) {
    int sum = 0;
    for (int tap = 0; tap < filter.taps; tap++) {
      sum += filter.weights[x * filter.taps + tap] * row[at + tap * step];
    }
    return sum;
  }
}
