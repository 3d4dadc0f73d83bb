package dev.pisr.core;

import java.util.Arrays;

/** Colours transparent pixels like the visible ones nearby, so that outlines get no fringe. */
final class HiddenColour {
  private static final int RADIUS = 5;

  /** How far a tile must be read beyond each side, for its result not to depend on the tiling. */
  static final int HALO = RADIUS + 1;

  /** A pixel this many times more transparent than a neighbour has no colour to trust. */
  private static final int FAINT = 8;

  // A summed-area table of the shown pixels' count, red, green and blue, in 16 bits each. They
  // overflow into each other, but the differences that give one small box do not.
  private long[] totals = new long[0];
  private byte[] shown;

  void fill(int[] pixels, int width, int height) {
    int stride = width + 1;
    if (totals.length < stride * (height + 1)) {
      totals = new long[stride * (height + 1)];
    }
    shown = Patch.atLeast(shown, width * height);
    Arrays.fill(totals, 0, stride, 0);
    for (int y = 0; y < height; y++) {
      total(pixels, width, height, y);
    }
    for (int y = 0; y < height; y++) {
      colour(pixels, width, height, y);
    }
  }

  private void total(int[] pixels, int width, int height, int y) {
    long[] sums = totals;
    int above = y * (width + 1) + 1, here = above + width + 1;
    long row = sums[here - 1] = 0;
    for (int x = 0, at = y * width; x < width; x++, at++) {
      int pixel = pixels[at];
      boolean visible = isShown(pixels, width, height, x, y);
      shown[at] = (byte) (visible ? 1 : 0);
      if (visible) {
        row += 1L << 48 | (pixel & 0xFF0000L) << 16 | (pixel & 0xFF00L) << 8 | pixel & 0xFF;
      }
      sums[here + x] = sums[above + x] + row;
    }
  }

  private void colour(int[] pixels, int width, int height, int y) {
    for (int x = 0, at = y * width; x < width; x++, at++) {
      if (shown[at] == 0) {
        long far = box(width, height, x, y, RADIUS);
        long near = far == 0 ? 0 : box(width, height, x, y, 1);
        pixels[at] = pixels[at] & 0xFF000000 | mean(near != 0 ? near : far);
      }
    }
  }

  private static boolean isShown(int[] pixels, int width, int height, int x, int y) {
    int alpha = pixels[y * width + x] >>> 24;
    if (alpha == 0 || alpha > 255 / FAINT) {
      return alpha != 0;
    }
    for (int row = Math.max(y - 1, 0); row < Math.min(y + 2, height); row++) {
      for (int column = Math.max(x - 1, 0); column < Math.min(x + 2, width); column++) {
        if (alpha <= (pixels[row * width + column] >>> 24) / FAINT) {
          return false;
        }
      }
    }
    return true;
  }

  private long box(int width, int height, int x, int y, int radius) {
    int left = Math.max(x - radius, 0), right = Math.min(x + radius + 1, width);
    int top = Math.max(y - radius, 0) * (width + 1);
    int bottom = Math.min(y + radius + 1, height) * (width + 1);
    return totals[bottom + right] - totals[bottom + left] - totals[top + right]
        + totals[top + left];
  }

  private static int mean(long sum) {
    int count = (int) (sum >>> 48), colour = 0;
    for (int shift = 32; count > 0 && shift >= 0; shift -= 16) {
      colour = colour << 8 | (2 * (int) (sum >>> shift & 0xFFFF) + count) / (2 * count);
    }
    return colour;
  }
}
