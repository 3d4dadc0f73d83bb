package dev.pisr.core;

import static dev.pisr.core.Area.X;
import static dev.pisr.core.Area.Y;

/**
 * A job on YUV 4:2:0 frames, whose chroma sits on even luma columns and between luma rows. A
 * ByteBuffer has one position, so threads take turns to read and write planes.
 */
final class YuvJob extends Job {
  private final Filter[] chroma = Resampler.newAxes();
  private YuvFrame source, destination;

  void prepare(Model newModel, int newStrength, YuvFrame from, YuvFrame to) {
    source = from;
    destination = to;
    input.set(0, 0, from.width, from.height);
    output.set(0, 0, to.width, to.height);
    plan(newModel, newStrength);
    chroma[X].prepare(
        Filter.CUBIC, from.width, to.width, 2, Filter.COSITED, from.left % 2, to.left % 2);
    chroma[Y].prepare(
        Filter.CUBIC, from.height, to.height, 2, Filter.CENTRED, from.top % 2, to.top % 2);
  }

  @Override
  void compare(Changes changes) {
    changes.begin(this, source.left % 2 + source.top % 2 * 2);
    changes.compare(source);
  }

  @Override
  synchronized void load(Worker worker, Area area, Patch patch) {
    source.y.read(source.left, source.top, area, patch);
  }

  @Override
  void store(Worker worker, Patch patch, Area band) {
    write(destination.y, 1, band, finish(worker, patch, band));
    Area half = worker.part;
    for (int axis = X; axis <= Y; axis++) {
      int shift = (axis == X ? destination.left : destination.top) % 2;
      half.from[axis] = band.from[axis] == 0 ? 0 : (band.from[axis] + shift + 1) / 2;
      half.to[axis] = (band.to[axis] + shift + 1) / 2;
    }
    if (!half.isEmpty()) {
      storeChroma(worker, source.u, destination.u, half);
      storeChroma(worker, source.v, destination.v, half);
    }
  }

  private void storeChroma(Worker worker, Plane from, Plane to, Area band) {
    Patch patch = worker.extra.cover(Resampler.sourceArea(chroma, band, worker.held), 1);
    synchronized (this) {
      from.read(source.left / 2, source.top / 2, patch.area, patch);
    }
    write(to, 2, band, worker.resampler.resample(chroma, patch, band));
  }

  private synchronized void write(Plane plane, int subsampling, Area band, Patch patch) {
    plane.write(destination.left / subsampling, destination.top / subsampling, band, patch);
  }
}
