package dev.pisr.core;

import java.nio.ByteBuffer;

/** Upscales ARGB pictures with an RGB model. Alpha is interpolated. For one thread at a time. */
public final class ArgbUpscaler extends Tiler {
  private static final int BAND_ROWS = 16;

  private final HiddenColour hidden = new HiddenColour();
  private final Bilinear bilinear = new Bilinear();
  private ArgbPicture source, destination;
  private int[] area, band;
  private int areaStart, areaWidth;
  private byte[] rgb;
  private boolean opaque;

  /** Takes over the engine, which has the model loaded. */
  public ArgbUpscaler(Model model, Engine engine) {
    super(model, engine, 3);
  }

  public void upscale(ArgbPicture from, ArgbPicture to) {
    checkSizes(from.width(), from.height(), to.width(), to.height());
    source = from;
    destination = to;
    try {
      runTiles(from.width(), from.height());
    } finally {
      source = destination = null;
    }
  }

  @Override
  void load(ByteBuffer window) {
    int context = source.hasAlpha() ? HiddenColour.CONTEXT : 0;
    int left = Math.max(x.start - context, 0), top = Math.max(y.start - context, 0);
    int height = Math.min(y.start + y.side + context, y.length) - top;
    areaWidth = Math.min(x.start + x.side + context, x.length) - left;
    areaStart = (y.start - top) * areaWidth + x.start - left;
    area = atLeast(area, areaWidth * height);
    source.read(area, left, top, areaWidth, height);

    int common = -1;
    for (int at = 0; context > 0 && at < areaWidth * height; at++) {
      common &= area[at];
    }
    opaque = common >>> 24 == 255;
    if (!opaque) {
      hidden.fill(area, areaWidth, height);
    }
    byte[] bytes = rgb = atLeast(rgb, x.side * scale * 3);
    for (int row = 0; row < y.side; row++) {
      for (int i = 0, at = areaStart + row * areaWidth; i < x.side; i++) {
        int pixel = area[at + i];
        bytes[3 * i] = (byte) (pixel >> 16);
        bytes[3 * i + 1] = (byte) (pixel >> 8);
        bytes[3 * i + 2] = (byte) pixel;
      }
      window.put(bytes, 0, x.side * 3);
    }
  }

  @Override
  void store(ByteBuffer enlarged) {
    int width = (x.to - x.from) * scale;
    band = atLeast(band, width * BAND_ROWS);
    bilinear.setColumns((x.from - x.start) * scale, width, x.side, scale, 128, 128);
    for (int top = y.from * scale; top < y.to * scale; top += BAND_ROWS) {
      int rows = Math.min(BAND_ROWS, y.to * scale - top);
      for (int row = 0; row < rows; row++) {
        enlarged.position(keptRow(top + row));
        enlarged.get(rgb, 0, width * 3);
        pack(rgb, band, row * width, width);
        if (!opaque) {
          addAlpha(top + row - y.start * scale, row * width, width);
        }
      }
      destination.write(band, x.from * scale, top, width, rows);
    }
  }

  private static void pack(byte[] rgb, int[] pixels, int at, int count) {
    for (int i = 0; i < count; i++) {
      pixels[at + i] =
          0xFF000000 | rgb[3 * i] << 16 | (rgb[3 * i + 1] & 255) << 8 | rgb[3 * i + 2] & 255;
    }
  }

  /** Interpolates alpha between each four input pixels, unless they are all opaque. */
  private void addAlpha(int windowRow, int at, int width) {
    int position = Bilinear.position(windowRow, y.side, scale, 128, 128), part = position & 255;
    int above = areaStart + (position >> 8) * areaWidth, below = above + (part > 0 ? areaWidth : 0);
    int[] pixels = area;
    for (int left = 0, last = x.side - 1; left <= last; left++) {
      int right = Math.min(left + 1, last);
      int a = pixels[above + left], b = pixels[above + right];
      int c = pixels[below + left], d = pixels[below + right];
      if ((a & b & c & d) >>> 24 == 255) {
        continue;
      }
      int start = (x.start + left - x.from) * scale + scale / 2, end = Math.min(start + scale, width);
      int first = Bilinear.mix(a >>> 24, c >>> 24, part), second = Bilinear.mix(b >>> 24, d >>> 24, part);
      for (int i = left == 0 ? 0 : Math.max(start, 0); i < end; i++) {
        band[at + i] &= bilinear.between(first, second, i) << 24 | 0xFFFFFF;
      }
    }
  }
}
