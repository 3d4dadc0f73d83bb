package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

import android.graphics.Bitmap;

/** A job on ARGB_8888 Bitmaps. getPixels and setPixels undo and redo their premultiplied alpha. */
final class BitmapJob extends Job {
  private final Filter[] alpha = Resampler.newAxes();
  private Bitmap source, destination;
  private boolean hasAlpha;

  void prepare(Model newModel, int newStrength, Bitmap from, Bitmap to) {
    source = from;
    destination = to;
    hasAlpha = from.hasAlpha();
    input.set(0, 0, from.getWidth(), from.getHeight());
    output.set(0, 0, to.getWidth(), to.getHeight());
    plan(newModel, newStrength);
    if (hasAlpha && grows) {
      alpha[X].prepare(Filter.CUBIC, input.width(), output.width());
      alpha[Y].prepare(Filter.CUBIC, input.height(), output.height());
      reach += HiddenColour.HALO;
    }
  }

  /** Lets the Bitmaps be collected. */
  void release() {
    source = destination = null;
  }

  @Override
  void compare(Changes changes) {
    changes.begin(this, hasAlpha ? 1 : 0);
    changes.compare(source);
  }

  @Override
  void load(Worker worker, Area area, Patch patch) {
    Area held = worker.held.set(area).grow(hasAlpha && grows ? HiddenColour.HALO : 0, input);
    int width = held.width(), height = held.height();
    int[] argb = worker.argb = Patch.atLeast(worker.argb, width * height);
    source.getPixels(argb, 0, width, held.from[X], held.from[Y], width, height);
    if (hasAlpha && !grows) {
      return; // store resamples it premultiplied
    }
    worker.opaque = !hasAlpha || isOpaque(argb, width * height);
    if (!worker.opaque) {
      worker.hidden.fill(argb, width, height);
      byte[] alphas = worker.extra.cover(held, 1).bytes;
      for (int i = 0; i < width * height; i++) {
        alphas[i] = (byte) (argb[i] >> 24);
      }
    }
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
      int at = (y - held.from[Y]) * width + area.from[X] - held.from[X];
      unpack(argb, at, patch.bytes, patch.at(area.from[X], y), area.width());
    }
  }

  @Override
  void store(Worker worker, Patch patch, Area band) {
    int width = band.width();
    int[] argb = worker.bandArgb = Patch.atLeast(worker.bandArgb, width * band.height());
    if (hasAlpha && !grows) {
      worker.resampler.resamplePremultiplied(main, worker.argb, worker.held, band, argb);
    } else {
      Patch rgb = finish(worker, patch, band);
      for (int row = 0; row < band.height(); row++) {
        pack(rgb.bytes, rgb.at(band.from[X], band.from[Y] + row), argb, row * width, width);
      }
      if (!worker.opaque) {
        addAlpha(worker, band, argb);
      }
    }
    destination.setPixels(argb, 0, width, band.from[X], band.from[Y], width, band.height());
  }

  /** Resamples alpha into the band's pixels, but for its opaque ends. */
  private void addAlpha(Worker worker, Area band, int[] argb) {
    Patch alphas = worker.extra;
    Area part = Resampler.sourceArea(alpha, band, worker.part);
    int left = part.to[X], right = part.from[X];
    for (int y = part.from[Y]; y < part.to[Y]; y++) {
      for (int x = part.from[X], row = alphas.at(0, y); x < part.to[X]; x++) {
        if (alphas.bytes[row + x] != -1) {
          left = Math.min(left, x);
          right = Math.max(right, x + 1);
        }
      }
    }
    part.set(band);
    while (!part.isEmpty() && alpha[X].first[part.from[X]] + alpha[X].taps <= left) {
      part.from[X]++;
    }
    while (!part.isEmpty() && alpha[X].first[part.to[X] - 1] >= right) {
      part.to[X]--;
    }
    if (!part.isEmpty()) {
      byte[] big = worker.resampler.resample(alpha, alphas, part).bytes;
      for (int row = 0, count = part.width(); row < part.height(); row++) {
        for (int i = 0, at = row * band.width() + part.from[X] - band.from[X]; i < count; i++) {
          argb[at + i] &= big[row * count + i] << 24 | 0xFFFFFF;
        }
      }
    }
  }

  private static boolean isOpaque(int[] argb, int count) {
    int common = -1;
    for (int i = 0; i < count; i++) {
      common &= argb[i];
    }
    return common >>> 24 == 255;
  }

  private static void unpack(int[] argb, int from, byte[] rgb, int to, int count) {
    for (int i = 0; i < count; i++) {
      int pixel = argb[from + i];
      rgb[to + 3 * i] = (byte) (pixel >> 16);
      rgb[to + 3 * i + 1] = (byte) (pixel >> 8);
      rgb[to + 3 * i + 2] = (byte) pixel;
    }
  }

  private static void pack(byte[] rgb, int from, int[] argb, int to, int count) {
    for (int i = 0; i < count; i++) {
      int at = from + 3 * i;
      argb[to + i] = 0xFF000000 | rgb[at] << 16 | (rgb[at + 1] & 255) << 8 | rgb[at + 2] & 255;
    }
  }
}
