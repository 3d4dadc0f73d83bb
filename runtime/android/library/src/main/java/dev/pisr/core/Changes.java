package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

import android.graphics.Bitmap;
import java.util.Arrays;

/** A stream's memory: its last frame, and which blocks of the newest one differ from it. */
public final class Changes {
  private static final int BLOCK = 8, STEADY_FRAMES = 8;

  private final Area whole = new Area(), moving = new Area(), lastMoving = new Area();
  private final Area active = new Area();
  private int variant = -1, columns, steady;
  private boolean[] changed;

  // The rows of the last frame's planes, and a spare one, which swaps with each row that differs.
  private int[][] argb;
  private final byte[][][] planes = new byte[3][][];

  /** Makes the next frame differ everywhere. */
  void forget() {
    variant = -1;
  }

  /** Starts a frame. Any change in its size, strength or kind (0 to 3) affects every pixel. */
  void begin(Job job, int kind) {
    boolean isNew = variant != 4 * job.strength + kind
        || whole.width() != job.input.width() || whole.height() != job.input.height();
    if (isNew) {
      whole.set(job.input);
      columns = whole.width() / BLOCK + 1;
      changed = new boolean[columns * (whole.height() / BLOCK + 1)];
      argb = null;
      Arrays.fill(planes, null);
      variant = 4 * job.strength + kind;
    }
    Arrays.fill(changed, isNew);
  }

  void compare(Bitmap bitmap) {
    int width = whole.width(), height = whole.height();
    int[][] rows = argb = argb != null ? argb : new int[height + 1][width];
    for (int y = 0; y < height; y++) {
      int[] row = rows[height], old = rows[y];
      bitmap.getPixels(row, 0, width, 0, y, width, 1);
      if (!Arrays.equals(row, old)) {
        for (int from = 0, block = y / BLOCK * columns; from < width; from += BLOCK, block++) {
          for (int x = from; !changed[block] && x < Math.min(from + BLOCK, width); x++) {
            changed[block] = row[x] != old[x];
          }
        }
        rows[y] = row;
        rows[height] = old;
      }
    }
  }

  void compare(YuvFrame frame) {
    int width = frame.chromaWidth(), height = frame.chromaHeight();
    compare(0, frame.y, frame.left, frame.top, frame.width, frame.height, BLOCK);
    compare(1, frame.u, frame.left / 2, frame.top / 2, width, height, BLOCK / 2);
    compare(2, frame.v, frame.left / 2, frame.top / 2, width, height, BLOCK / 2);
  }

  private void compare(int index, Plane plane, int left, int top, int width, int height, int side) {
    byte[][] rows = planes[index] =
        planes[index] != null ? planes[index] : new byte[height + 1][width];
    for (int y = 0; y < height; y++) {
      byte[] row = rows[height], old = rows[y];
      plane.readRow(left, top + y, row, 0, width);
      if (!Arrays.equals(row, old)) {
        for (int from = 0, block = y / side * columns; from < width; from += side, block++) {
          for (int x = from; !changed[block] && x < Math.min(from + side, width); x++) {
            changed[block] = row[x] != old[x];
          }
        }
        rows[y] = row;
        rows[height] = old;
      }
    }
  }

  /** Crops the area to its pixels within reach of a change. False means that there are none. */
  boolean cropToChanges(Area area, int reach) {
    int left = Math.max(area.from[X] - reach, 0) / BLOCK;
    int right = Math.min(Area.divideUp(area.to[X] + reach, BLOCK), columns);
    int bottom = Math.min(Area.divideUp(area.to[Y] + reach, BLOCK), changed.length / columns);
    int firstColumn = right, lastColumn = -1, firstRow = bottom, lastRow = -1;
    for (int row = Math.max(area.from[Y] - reach, 0) / BLOCK; row < bottom; row++) {
      int from = left, to = right - 1;
      while (from <= to && !changed[row * columns + from]) {
        from++;
      }
      if (from <= to) {
        while (!changed[row * columns + to]) {
          to--;
        }
        firstColumn = Math.min(firstColumn, from);
        lastColumn = Math.max(lastColumn, to);
        firstRow = Math.min(firstRow, row);
        lastRow = row;
      }
    }
    area.set(
        Math.max(area.from[X], firstColumn * BLOCK - reach),
        Math.max(area.from[Y], firstRow * BLOCK - reach),
        Math.min(area.to[X], (lastColumn + 1) * BLOCK + reach),
        Math.min(area.to[Y], (lastRow + 1) * BLOCK + reach));
    return lastRow >= 0;
  }

  /**
   * What the large tiles should cover, or null if nothing has changed. Black bars are left out. A
   * new size of tile is slow to set up, so that waits until a large moving area has kept still
   * edges, and the area returns to the whole frame if it grows.
   */
  Area activeArea(int reach) {
    if (!cropToChanges(moving.set(whole), reach)) {
      return null;
    }
    boolean same = moving.contains(lastMoving) && lastMoving.contains(moving);
    steady = same ? Math.min(steady + 1, STEADY_FRAMES) : 1;
    lastMoving.set(moving);
    if (steady == STEADY_FRAMES && moving.pixels() > whole.pixels() / 8) {
      active.set(moving);
    } else if (moving.contains(whole) || !active.contains(moving)) {
      active.set(whole);
    }
    return active;
  }
}
