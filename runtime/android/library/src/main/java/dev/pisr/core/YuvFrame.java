package dev.pisr.core;

import java.nio.ByteBuffer;

/** A view of a YUV 4:2:0 frame. One instance can be pointed at each frame of a stream in turn. */
public final class YuvFrame {
  /** How the three planes lie in one packed buffer. */
  public enum Layout {
    I420,
    NV12,
    NV21
  }

  public final Plane y = new Plane(), u = new Plane(), v = new Plane();
  int left, top, width, height;

  /** The bytes in a packed frame. */
  public static int byteCount(int width, int height) {
    long count = (long) width * height + 2 * ((width + 1L) / 2) * ((height + 1L) / 2);
    if (width < 1 || height < 1 || count > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(width + "x" + height + " is not a size for a frame");
    }
    return (int) count;
  }

  /** Points at a packed frame, from the buffer's position on. */
  public YuvFrame wrap(ByteBuffer buffer, Layout layout, int frameWidth, int frameHeight) {
    int luma = frameWidth * frameHeight, chroma = (byteCount(frameWidth, frameHeight) - luma) / 2;
    int step = layout == Layout.I420 ? 1 : 2, stride = (frameWidth + 1) / 2 * step;
    int second = luma + (layout == Layout.I420 ? chroma : 1);
    y.wrap(buffer, 0, frameWidth, 1);
    u.wrap(buffer, layout == Layout.NV21 ? second : luma, stride, step);
    v.wrap(buffer, layout == Layout.NV21 ? luma : second, stride, step);
    return crop(0, 0, frameWidth, frameHeight);
  }

  /** Says which rectangle of the planes, in luma samples, is the image. */
  public YuvFrame crop(int cropLeft, int cropTop, int cropWidth, int cropHeight) {
    left = cropLeft;
    top = cropTop;
    width = cropWidth;
    height = cropHeight;
    return this;
  }

  public int getWidth() {
    return width;
  }

  public int getHeight() {
    return height;
  }

  /** Another view of the same pixels. */
  public YuvFrame duplicate() {
    YuvFrame copy = new YuvFrame();
    copy.y.set(y);
    copy.u.set(u);
    copy.v.set(v);
    return copy.crop(left, top, width, height);
  }

  int chromaWidth() {
    return (left % 2 + width + 1) / 2;
  }

  int chromaHeight() {
    return (top % 2 + height + 1) / 2;
  }

  void check() {
    if (left < 0 || top < 0 || left + width < 0 || top + height < 0) {
      throw new IllegalArgumentException("the crop starts at " + left + "," + top + ", outside");
    }
    y.check(left + width, top + height);
    u.check(left / 2 + chromaWidth(), top / 2 + chromaHeight());
    v.check(left / 2 + chromaWidth(), top / 2 + chromaHeight());
  }
}
