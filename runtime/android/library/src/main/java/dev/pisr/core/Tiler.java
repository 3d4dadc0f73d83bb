package dev.pisr.core;

import java.nio.ByteBuffer;

/** Runs a model over a picture in equal, overlapping windows. Subclasses move the pixels. */
abstract class Tiler implements AutoCloseable {
  /** The largest output, in pixels: 512 MB as a Bitmap. */
  static final long MAX_OUTPUT_PIXELS = 1L << 27;

  private static final int TILE_SIDE = 330;

  /** One direction of the current tile: its window, and the part of that which is kept. */
  static final class Span {
    int length, side, start, from, to;

    private void begin(int newLength, int margin) {
      int step = Math.max(TILE_SIDE - 2 * margin, 2 * margin);
      int count = Math.max(1, (newLength - 2 * margin + step - 1) / step);
      length = newLength;
      side = (length + 2 * margin * (count - 1) + count - 1) / count;
      to = 0;
    }

    private boolean advance(int margin) {
      from = to;
      start = Math.max(0, Math.min(from - margin, length - side));
      to = start + side == length ? length : start + side - margin;
      return from < length;
    }
  }

  final int scale;
  final Span x = new Span(), y = new Span();
  private final Model model;
  private Engine engine;
  private ByteBuffer input, output;
  private int wide, tall;

  /** Takes over the engine, which has the model loaded. */
  Tiler(Model model, Engine engine, int channels) {
    if (model.channels != channels) {
      engine.close();
      throw new IllegalArgumentException(
          "this needs a model exported with --input " + (channels == 3 ? "rgb" : "luma"));
    }
    this.model = model;
    this.engine = engine;
    scale = model.scale;
  }

  /** Refuses a picture that is empty or too large, before anything is allocated for it. */
  public final void checkSize(int width, int height) {
    if (engine == null) {
      throw new IllegalStateException("the upscaler is closed");
    }
    if (width < 1 || height < 1 || (long) width * height > MAX_OUTPUT_PIXELS / (scale * scale)) {
      throw new IllegalArgumentException(
          width + "x" + height + " is empty or would pass 134 megapixels; upscale it in parts");
    }
  }

  final void checkSizes(int width, int height, int outWidth, int outHeight) {
    checkSize(width, height);
    if (outWidth != width * scale || outHeight != height * scale) {
      throw new IllegalArgumentException(
          "the destination is " + outWidth + "x" + outHeight + "; it must be "
              + width * scale + "x" + height * scale);
    }
  }

  /** Puts the current window's pixels into the buffer, row after row. */
  abstract void load(ByteBuffer window);

  /** Takes the kept pixels out of the enlarged window; see {@link #keptRow}. */
  abstract void store(ByteBuffer enlarged);

  /** Where, in the enlarged window, the kept part of an output row starts. */
  final int keptRow(int outputRow) {
    return ((outputRow - y.start * scale) * x.side + x.from - x.start) * scale * model.channels;
  }

  final void runTiles(int width, int height) {
    y.begin(height, model.margin);
    x.begin(width, model.margin);
    if (x.side != wide || y.side != tall) {
      wide = 0;
      engine.resize(x.side, y.side, model.channels);
      input = Model.direct(x.side * y.side * model.channels);
      output = Model.direct(input.capacity() * scale * scale);
      wide = x.side;
      tall = y.side;
    }
    while (y.advance(model.margin)) {
      for (x.to = 0; x.advance(model.margin); ) {
        input.clear();
        load(input);
        input.rewind();
        output.clear();
        engine.run(input, output);
        store(output);
      }
    }
  }

  static byte[] atLeast(byte[] array, int size) {
    return array != null && array.length >= size ? array : new byte[size];
  }

  static int[] atLeast(int[] array, int size) {
    return array != null && array.length >= size ? array : new int[size];
  }

  @Override
  public final void close() {
    if (engine != null) {
      engine.close();
    }
    engine = null;
  }
}
