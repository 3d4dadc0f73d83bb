package dev.pisr.core;

import java.util.Arrays;

/**
 * One axis of the resampler in docs/pixels.md. Output sample i weighs {@code taps} samples from
 * first[i] on, which are all in the plane.
 */
final class Filter {
  static final int CUBIC = 0, NARROW_CUBIC = 1;
  static final int CENTRED = 128, COSITED = 64;
  static final int BITS = 12, ONE = 1 << BITS;

  int taps;
  int[] first, weights;

  /** The kernel's stretch, in 256ths of a sample. */
  int unit;

  private int kernel, from, to, phase, inShift, outShift;

  /** For a plane that is not subsampled. */
  void prepare(int newKernel, int newFrom, int newTo) {
    prepare(newKernel, newFrom, newTo, 1, CENTRED, 0, 0);
  }

  /**
   * Costs nothing if the arguments are the same as last time. The sizes are those of the luma
   * planes, and a shift is 1 where a crop starts in the middle of a chroma sample.
   */
  void prepare(
      int newKernel, int newFrom, int newTo, int subsampling, int newPhase, int newIn, int newOut) {
    if (kernel == newKernel && from == newFrom && to == newTo && phase == newPhase
        && inShift == newIn && outShift == newOut) {
      return;
    }
    int sources = Area.divideUp(newFrom + newIn, subsampling);
    int outputs = Area.divideUp(newTo + newOut, subsampling);
    long n = newFrom, m = newTo;
    from = 0; // until the tables are whole
    kernel = newKernel;
    unit = (int) Math.max(256, kernel == NARROW_CUBIC ? 512 * n / (3 * m) : 256 * n / m);
    int radius = n == m && newIn == newOut ? 128 : 2 * unit;
    int width = Area.divideUp(radius, 128);
    taps = Math.min(width, sources);
    first = Patch.atLeast(first, outputs);
    weights = Patch.atLeast(weights, outputs * taps);
    Arrays.fill(weights, 0);
    for (int i = 0; i < outputs; i++) {
      // Adding 256 * n, and taking it away again, keeps the dividend from being negative.
      long position = 256L * i + newPhase - 128 * newOut;
      long centre = (2 * (position + 256 * m) * n + m) / (2 * m) - 256 * n - newPhase + 128 * newIn;
      weigh(i, centre, (int) (centre - radius >> 8) + 1, width, sources);
    }
    from = newFrom;
    to = newTo;
    phase = newPhase;
    inShift = newIn;
    outShift = newOut;
  }

  private void weigh(int i, long centre, int start, int width, int sources) {
    first[i] = Math.max(0, Math.min(start, sources - taps));
    long total = 0, sum = 0;
    for (int j = start; j < start + width; j++) {
      total += kernelAt(256L * j - centre);
    }
    // A tap beyond an edge adds its weight to the edge's sample.
    for (int j = start, before = ONE; j < start + width; j++) {
      sum += kernelAt(256L * j - centre);
      int after = (int) ((2 * ONE * (sum + total) + total) / (2 * total));
      weights[i * taps + Math.max(0, Math.min(j, sources - 1)) - first[i]] += after - before;
      before = after;
    }
  }

  private long kernelAt(long distance) {
    long t = 256 * Math.abs(distance) / unit;
    if (t < 256) {
      return (3 * t - 1280) * t * t + (2 << 24);
    }
    return t < 512 ? ((1280 - t) * t - 524288) * t + (4 << 24) : 0;
  }
}
