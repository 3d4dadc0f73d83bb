package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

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

  void set(Plane other) {
    buffer = other.buffer;
    offset = other.offset;
    rowStride = other.rowStride;
    pixelStride = other.pixelStride;
  }

  /** Refuses a view that does not hold this many columns and rows. */
  void check(int columns, int rows) {
    long row = (columns - 1L) * pixelStride + 1, end = offset + (rows - 1L) * rowStride + row;
    if (buffer == null || pixelStride < 1 || (rows > 1 && rowStride < row)
        || end > buffer.limit()) {
      throw new IllegalArgumentException(
          "a plane does not hold " + columns + "x" + rows + " samples at a row stride of "
              + rowStride + " and a pixel stride of " + pixelStride + "; check its size and crop");
    }
  }

  /** Copies an area, counted from the given column and row, into the same area of the patch. */
  void read(int left, int top, Area area, Patch patch) {
    for (int x = area.from[X], y = area.from[Y]; y < area.to[Y]; y++) {
      readRow(left + x, top + y, patch.bytes, patch.at(x, y), area.width());
    }
  }

  void write(int left, int top, Area area, Patch patch) {
    for (int x = area.from[X], y = area.from[Y]; y < area.to[Y]; y++) {
      writeRow(left + x, top + y, patch.bytes, patch.at(x, y), area.width());
    }
  }

  void readRow(int left, int top, byte[] row, int at, int count) {
    if (pixelStride == 1) {
      transfer(left, top, row, at, count, false);
      return;
    }
    byte[] bytes = readSpread(left, top, count);
    for (int i = 0, step = pixelStride; i < count; i++) {
      row[at + i] = bytes[i * step];
    }
  }

  private void writeRow(int left, int top, byte[] row, int at, int count) {
    if (pixelStride == 1) {
      transfer(left, top, row, at, count, true);
      return;
    }
    byte[] bytes = readSpread(left, top, count); // the bytes between are another plane's
    for (int i = 0, step = pixelStride; i < count; i++) {
      bytes[i * step] = row[at + i];
    }
    transfer(left, top, bytes, 0, (count - 1) * pixelStride + 1, true);
  }

  private byte[] readSpread(int left, int top, int count) {
    spread = Patch.atLeast(spread, count * pixelStride);
    transfer(left, top, spread, 0, (count - 1) * pixelStride + 1, false);
    return spread;
  }

  private void transfer(int left, int top, byte[] bytes, int at, int size, boolean writing) {
    int position = buffer.position();
    buffer.position(offset + top * rowStride + left * pixelStride);
    try {
      if (writing) {
        buffer.put(bytes, at, size);
      } else {
        buffer.get(bytes, at, size);
      }
    } finally {
      buffer.position(position);
    }
  }
}
