package dev.pisr.core;

import java.nio.ByteBuffer;

/** A view of 8-bit samples in a buffer. The last row may end at its last sample. */
public final class Plane {
  private ByteBuffer buffer;
  private int offset, rowStride, pixelStride;
  private byte[] spread;

  /** Points at the samples from the buffer's position on. Its position is never left changed. */
  public void wrap(ByteBuffer samples, int newRowStride, int newPixelStride) {
    wrap(samples, 0, newRowStride, newPixelStride);
  }

  void wrap(ByteBuffer samples, int skipped, int newRowStride, int newPixelStride) {
    buffer = samples;
    offset = samples.position() + skipped;
    rowStride = newRowStride;
    pixelStride = newPixelStride;
  }

  /** Refuses a view that does not hold this many columns and rows. */
  void check(int columns, int rows) {
    long row = (columns - 1L) * pixelStride + 1, end = offset + (rows - 1L) * rowStride + row;
    if (buffer == null || pixelStride < 1 || (rows > 1 && rowStride < row) || end > buffer.limit()) {
      throw new IllegalArgumentException(
          "a plane does not hold " + columns + "x" + rows + " samples at a row stride of "
              + rowStride + " and a pixel stride of " + pixelStride + "; check its size and crop");
    }
  }

  void read(int left, int top, int count, byte[] row) {
    if (pixelStride == 1) {
      transfer(left, top, row, count, false);
      return;
    }
    byte[] bytes = readSpread(left, top, count);
    for (int i = 0, step = pixelStride; i < count; i++) {
      row[i] = bytes[i * step];
    }
  }

  void write(int left, int top, int count, byte[] row) {
    if (pixelStride == 1) {
      transfer(left, top, row, count, true);
      return;
    }
    byte[] bytes = readSpread(left, top, count); // the bytes between are another plane's
    for (int i = 0, step = pixelStride; i < count; i++) {
      bytes[i * step] = row[i];
    }
    transfer(left, top, bytes, (count - 1) * pixelStride + 1, true);
  }

  private byte[] readSpread(int left, int top, int count) {
    spread = Tiler.atLeast(spread, count * pixelStride);
    transfer(left, top, spread, (count - 1) * pixelStride + 1, false);
    return spread;
  }

  private void transfer(int left, int top, byte[] bytes, int size, boolean writing) {
    int position = buffer.position();
    buffer.position(offset + top * rowStride + left * pixelStride);
    try {
      if (writing) {
        buffer.put(bytes, 0, size);
      } else {
        buffer.get(bytes, 0, size);
      }
    } finally {
      buffer.position(position);
    }
  }
}
