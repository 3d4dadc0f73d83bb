package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

/**
 * The steps of docs/pixels.md for one image, a tile at a time. Subclasses move the pixels. Threads
 * only read a job, and its filters are kept from one image to the next.
 */
abstract class Job {
  static final int FULL_STRENGTH = 256;

  /** So that a window holds every tap of the filters that read it. */
  private static final int MIN_HALO = 3;

  /** Output is written in bands of about this many pixels, which stay in the cache. */
  private static final int BAND_PIXELS = 16384;

  final Area input = new Area(), output = new Area();
  final Filter[] main = Resampler.newAxes();
  Model model;
  int strength, halo, alignment;
  boolean grows;

  /** How far a change in the input can move the result, in input pixels. */
  int reach;

  private final Filter[] base = Resampler.newAxes();
  private boolean runsNetwork, resamples;

  /** Plans for the sizes in {@link #input} and {@link #output}. */
  final void plan(Model newModel, int newStrength) {
    model = newModel;
    strength = newStrength;
    int scale = model.scale, width = input.width(), height = input.height();
    grows = (output.width() > width || output.height() > height)
        && 2 * output.width() >= width && 2 * output.height() >= height;
    runsNetwork = grows && strength > 0;
    resamples =
        !runsNetwork || output.width() != width * scale || output.height() != height * scale;
    boolean blends = runsNetwork && strength != FULL_STRENGTH;
    int filterHalo = 0, shrink = 1;
    for (int axis = X; axis <= Y; axis++) {
      int from = input.side(axis), to = output.side(axis);
      if (!runsNetwork) {
        main[axis].prepare(Filter.CUBIC, from, to);
      } else if (resamples) {
        main[axis].prepare(Filter.NARROW_CUBIC, from * scale, to);
        filterHalo = Math.max(filterHalo, Area.divideUp(main[axis].unit, 128 * scale));
      }
      if (blends) {
        base[axis].prepare(Filter.CUBIC, from, from * scale);
      }
      shrink = Math.max(shrink, Area.divideUp(from, to));
    }
    // The network is right only for whole aligned blocks, so the filter's halo lies beyond.
    int own = Math.max(model.halo, blends || resamples ? MIN_HALO : 0);
    alignment = runsNetwork ? model.alignment : 1;
    halo = runsNetwork ? Area.roundUp(own, alignment) + Area.roundUp(filterHalo, alignment) : 0;
    // Subsampled chroma reaches furthest of the filters: two taps of two pixels, and its offset.
    reach = Math.max(halo + alignment - 1, 6 * shrink + 2);
  }

  /** Gives each plane of the input to {@code changes}. */
  abstract void compare(Changes changes);

  /** Copies an area of the input's colour or luma into the patch. */
  abstract void load(Worker worker, Area area, Patch patch);

  /** Writes a band of the output, whose colour or luma is {@link #finish} of the patch. */
  abstract void store(Worker worker, Patch patch, Area band);

  /** A patch that holds a band of the output. */
  final Patch finish(Worker worker, Patch patch, Area band) {
    return resamples ? worker.resampler.resample(main, patch, band) : patch;
  }

  /** Writes the part of the output that belongs to the worker's tile. */
  final void runTile(Worker worker, int size) {
    Area area = worker.area, band = worker.band;
    for (int axis = X; axis <= Y; axis++) {
      area.from[axis] = toOutput(worker.core.from[axis], axis);
      area.to[axis] = toOutput(worker.core.to[axis], axis);
    }
    if (area.isEmpty()) {
      return;
    }
    Patch patch = worker.direct;
    if (runsNetwork) {
      patch = runNetwork(worker, worker.engine(model, size));
    } else {
      patch.cover(Resampler.sourceArea(main, area, worker.window), model.channels);
      load(worker, worker.window, patch);
    }
    for (int top = area.from[Y]; nextBand(area, top, band); top = band.to[Y]) {
      store(worker, patch, band);
    }
  }

  private static boolean nextBand(Area area, int top, Area band) {
    int bottom = Math.min(top + Area.divideUp(BAND_PIXELS, area.width()), area.to[Y]);
    return !band.set(area.from[X], top, area.to[X], bottom).isEmpty();
  }

  /** The first output pixel whose centre lies at or past an input coordinate. */
  private int toOutput(long at, int axis) {
    long from = input.side(axis);
    return (int) ((2 * at * output.side(axis) + from - 1) / (2 * from));
  }

  private Patch runNetwork(Worker worker, Engine engine) {
    engine.place(worker.window);
    Area real = worker.window.grow(0, input);
    load(worker, real, engine.input);
    engine.input.pad(real);
    engine.run();
    if (strength != FULL_STRENGTH) {
      Area area = resamples ? Resampler.sourceArea(main, worker.area, worker.window) : worker.area;
      Area band = worker.band;
      for (int top = area.from[Y]; nextBand(area, top, band); top = band.to[Y]) {
        Patch plain = worker.resampler.resample(base, engine.input, band);
        for (int x = band.from[X], y = top; y < band.to[Y]; y++) {
          blend(plain.bytes, plain.at(x, y), engine.output.bytes, engine.output.at(x, y),
              plain.stride);
        }
      }
    }
    return engine.output;
  }

  private void blend(byte[] plain, int plainAt, byte[] sharp, int at, int count) {
    for (int i = 0, share = strength; i < count; i++) {
      int from = plain[plainAt + i] & 255, step = ((sharp[at + i] & 255) - from) * share + 128 >> 8;
      sharp[at + i] = (byte) Resampler.clamp(from + step, 255);
    }
  }
}
