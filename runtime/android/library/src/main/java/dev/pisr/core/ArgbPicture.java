package dev.pisr.core;

/** Pixels as ARGB ints that are not premultiplied, moved in rectangles of packed rows. */
public interface ArgbPicture {
  int width();

  int height();

  boolean hasAlpha();

  void read(int[] pixels, int left, int top, int width, int height);

  void write(int[] pixels, int left, int top, int width, int height);
}
