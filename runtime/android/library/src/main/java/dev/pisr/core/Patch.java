package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

/** The packed 8-bit pixels of one area of a plane. Coordinates are those of the whole plane. */
final class Patch {
  final Area area = new Area();
  byte[] bytes;
  int channels, stride;

  static byte[] atLeast(byte[] array, int size) {
    return array != null && array.length >= size ? array : new byte[size];
  }

  static int[] atLeast(int[] array, int size) {
    return array != null && array.length >= size ? array : new int[size];
  }

  /** Makes room for an area, whose pixels are then undefined. */
  Patch cover(Area newArea, int newChannels) {
    area.set(newArea);
    channels = newChannels;
    stride = area.width() * channels;
    bytes = atLeast(bytes, stride * area.height());
    return this;
  }

  int at(int x, int y) {
    return (y - area.from[Y]) * stride + (x - area.from[X]) * channels;
  }

  /** Fills the rest of the patch by repeating the right and bottom edges of {@code real}. */
  void pad(Area real) {
    for (int y = real.from[Y]; y < real.to[Y]; y++) {
      for (int i = at(real.to[X], y), end = at(area.to[X], y); i < end; i++) {
        bytes[i] = bytes[i - channels];
      }
    }
    for (int y = real.to[Y]; y < area.to[Y]; y++) {
      System.arraycopy(bytes, at(area.from[X], y - 1), bytes, at(area.from[X], y), stride);
    }
  }
}
