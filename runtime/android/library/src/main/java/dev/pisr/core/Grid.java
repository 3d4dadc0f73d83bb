package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;
import static dev.pisr.core.Area.divideUp;
import static dev.pisr.core.Area.roundUp;

/** Equal tiles that cover an area of a job's input, so that LiteRT is sized once. */
final class Grid {
  private static final int LARGE_SIDE = 330, SMALL_CORE = 32, MIN_SHARED_PIXELS = 16384;

  private final Area area = new Area(), padded = new Area(), extent = new Area();
  private final int[] size = new int[2], count = new int[2];
  private int halo, alignment;

  /** Large tiles, which waste little on halos, in a number that the threads can share evenly. */
  void planLarge(Job job, Area newArea, int threads) {
    begin(job, newArea);
    for (int axis = X; axis <= Y; axis++) {
      setSize(axis, Math.max(LARGE_SIDE, 8 * halo));
      setCount(axis, count[axis]);
    }
    int sharers = (int) Math.max(1, Math.min(threads, area.pixels() / MIN_SHARED_PIXELS));
    while (count() % sharers != 0 && count() < 12 * sharers) {
      int axis = size[X] > size[Y] ? X : Y, before = count[axis];
      setCount(axis, before + 1);
      if (count[axis] == before) {
        break; // the alignment allows no more
      }
    }
  }

  /** Small tiles, whose size does not depend on the area. */
  void planSmall(Job job, Area newArea) {
    begin(job, newArea);
    for (int axis = X; axis <= Y; axis++) {
      setSize(axis, Math.max(SMALL_CORE, 3 * halo) + 2 * halo);
    }
  }

  int count() {
    return count[X] * count[Y];
  }

  /** The time to run one tile, in pixels. The file pads by the halo, and its layers shed that. */
  long cost() {
    return (long) (size[X] + halo) * (size[Y] + halo);
  }

  /**
   * @param window set to what the network reads, which may pass the right and bottom edges
   * @param core set to the pixels whose result it gives
   */
  void tile(int index, Area window, Area core) {
    for (int axis = X; axis <= Y; axis++) {
      int place = axis == X ? index % count[X] : index / count[X];
      int start = extent.from[axis] + place * (size[axis] - 2 * halo);
      core.from[axis] = place > 0 ? start + halo : area.from[axis];
      core.to[axis] = place < count[axis] - 1 ? start + size[axis] - halo : area.to[axis];
      window.from[axis] = Math.min(start, padded.to[axis] - size[axis]);
      window.to[axis] = window.from[axis] + size[axis];
    }
  }

  private void begin(Job job, Area newArea) {
    halo = job.halo;
    alignment = job.alignment;
    area.set(newArea);
    for (int axis = X; axis <= Y; axis++) {
      padded.to[axis] = roundUp(job.input.to[axis], alignment);
      extent.from[axis] = area.from[axis] / alignment * alignment;
      extent.to[axis] = roundUp(area.to[axis], alignment);
    }
    extent.grow(halo, padded);
  }

  private void setSize(int axis, int side) {
    int length = extent.side(axis), overlap = 2 * halo;
    size[axis] = Math.min(roundUp(side, alignment), padded.to[axis]);
    count[axis] = size[axis] >= length ? 1 : divideUp(length - overlap, size[axis] - overlap);
  }

  /** The smallest size at which this many tiles are enough. */
  private void setCount(int axis, int tiles) {
    int length = extent.side(axis), overlap = 2 * halo;
    setSize(axis, length <= overlap ? length : divideUp(length - overlap, tiles) + overlap);
  }
}
