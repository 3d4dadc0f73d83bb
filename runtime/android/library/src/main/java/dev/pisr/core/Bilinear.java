package dev.pisr.core;

/** Linear interpolation of 8-bit samples, one output row at a time. Positions are in 256ths. */
final class Bilinear {
  private int[] columns, blended;
  private int inWidth, outWidth;

  /**
   * Where an output sample lies among {@code count} input samples.
   *
   * @param outPhase where an output sample sits within its own width, in 256ths; 128 is the centre
   * @param inPhase the same for an input sample, from the edge that the output starts at
   */
  static int position(int index, int count, int scale, int outPhase, int inPhase) {
    int at = (int) ((2 * (256L * index + outPhase) + scale) / (2 * scale)) - inPhase;
    return Math.max(0, Math.min(at, 256 * (count - 1)));
  }

  /** Prepares for rows of output columns from {@code first} on. */
  void setColumns(int first, int count, int inCount, int scale, int outPhase, int inPhase) {
    columns = Tiler.atLeast(columns, count);
    blended = Tiler.atLeast(blended, inCount + 1);
    inWidth = inCount;
    outWidth = count;
    for (int x = 0; x < count; x++) {
      columns[x] = position(first + x, inCount, scale, outPhase, inPhase);
    }
  }

  /** The value, times 256, that lies {@code part} 256ths of the way from one sample to another. */
  static int mix(int from, int to, int part) {
    return (from << 8) + (to - from) * part;
  }

  /** An output column's sample, from the mixed values on its left and right. */
  int between(int left, int right, int column) {
    return mix(left, right, columns[column] & 255) + 32768 >> 16;
  }

  /** The row that lies {@code part} 256ths of the way from {@code above} to {@code below}. */
  void row(byte[] above, byte[] below, int part, byte[] out) {
    for (int x = 0; x < inWidth; x++) {
      blended[x] = mix(above[x] & 255, below[x] & 255, part);
    }
    for (int x = 0; x < outWidth; x++) {
      out[x] = (byte) between(blended[columns[x] >> 8], blended[(columns[x] >> 8) + 1], x);
    }
  }
}
