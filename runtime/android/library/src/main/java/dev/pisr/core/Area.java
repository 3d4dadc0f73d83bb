package dev.pisr.core;

/** A rectangle, from {@code from} up to but not including {@code to}. Mutable, to save garbage. */
final class Area {
  static final int X = 0, Y = 1;

  final int[] from = new int[2], to = new int[2];

  static int divideUp(int value, int by) {
    return (value + by - 1) / by;
  }

  static int roundUp(int value, int multiple) {
    return divideUp(value, multiple) * multiple;
  }

  Area set(int left, int top, int right, int bottom) {
    from[X] = left;
    from[Y] = top;
    to[X] = right;
    to[Y] = bottom;
    return this;
  }

  Area set(Area other) {
    return set(other.from[X], other.from[Y], other.to[X], other.to[Y]);
  }

  Area times(int scale) {
    return set(from[X] * scale, from[Y] * scale, to[X] * scale, to[Y] * scale);
  }

  /** Adds pixels on each side, and crops the result to the bounds. */
  Area grow(int by, Area bounds) {
    for (int axis = X; axis <= Y; axis++) {
      from[axis] = Math.max(from[axis] - by, bounds.from[axis]);
      to[axis] = Math.min(to[axis] + by, bounds.to[axis]);
    }
    return this;
  }

  int side(int axis) {
    return to[axis] - from[axis];
  }

  int width() {
    return side(X);
  }

  int height() {
    return side(Y);
  }

  long pixels() {
    return (long) width() * height();
  }

  boolean isEmpty() {
    return width() <= 0 || height() <= 0;
  }

  boolean contains(Area other) {
    return from[X] <= other.from[X] && from[Y] <= other.from[Y]
        && to[X] >= other.to[X] && to[Y] >= other.to[Y];
  }
}
