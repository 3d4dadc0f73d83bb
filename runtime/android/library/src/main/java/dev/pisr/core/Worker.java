package dev.pisr.core;

/** One thread's engines and working memory. */
final class Worker {
  static final int LARGE = 0, SMALL = 1;

  /** The current tile, its part of the output, and the band of that which is being written. */
  final Area window = new Area(), core = new Area(), area = new Area(), band = new Area();

  /** The band's chroma, or its pixels that may not be opaque. */
  final Area part = new Area();

  final Grid smallTiles = new Grid();
  final Resampler resampler = new Resampler();

  /** Input that goes straight to the resampler: colour or luma, and alpha or chroma. */
  final Patch direct = new Patch(), extra = new Patch();

  /** The input that was last read. */
  final Area held = new Area();

  // For Bitmaps: the ARGB of that input, whether it is all opaque, and the ARGB of the band.
  final HiddenColour hidden = new HiddenColour();
  int[] argb, bandArgb;
  boolean opaque;

  /** For RGB and for luma, one for each size of tile: a change of size costs several runs' time. */
  private final Engine[] engines = new Engine[4];

  Engine engine(Model model, int size) {
    int index = (model.channels == 1 ? 0 : 2) + size;
    if (engines[index] == null || engines[index].model != model) {
      close(index);
      engines[index] = new Engine(model);
    }
    return engines[index];
  }

  void close() {
    for (int index = 0; index < engines.length; index++) {
      close(index);
    }
  }

  private void close(int index) {
    if (engines[index] != null) {
      engines[index].close();
    }
    engines[index] = null;
  }
}
