package dev.pisr.core;

import java.nio.ByteBuffer;

/** Upscales YUV frames with a luma model. Chroma is interpolated. For one thread at a time. */
public final class YuvUpscaler extends Tiler {
  private final Bilinear bilinear = new Bilinear();
  private YuvFrame source, destination;
  private byte[] row, above, below;

  /** Takes over the engine, which has the model loaded. */
  public YuvUpscaler(Model model, Engine engine) {
    super(model, engine, 1);
  }

  public void upscale(YuvFrame from, YuvFrame to) {
    checkSizes(from.width, from.height, to.width, to.height);
    from.check();
    to.check();
    source = from;
    destination = to;
    row = atLeast(row, to.width + 1);
    try {
      runTiles(from.width, from.height);
      enlargeChroma(from.u, to.u);
      enlargeChroma(from.v, to.v);
    } finally {
      source = destination = null;
    }
  }

  @Override
  void load(ByteBuffer window) {
    for (int top = y.start; top < y.start + y.side; top++) {
      source.y.read(source.left + x.start, source.top + top, x.side, row);
      window.put(row, 0, x.side);
    }
  }

  @Override
  void store(ByteBuffer enlarged) {
    int width = (x.to - x.from) * scale;
    for (int top = y.from * scale; top < y.to * scale; top++) {
      enlarged.position(keptRow(top));
      enlarged.get(row, 0, width);
      destination.y.write(destination.left + x.from * scale, destination.top + top, width, row);
    }
  }

  /** Chroma sits on even luma columns and between luma rows. An odd crop moves it by a half. */
  private void enlargeChroma(Plane from, Plane to) {
    int width = source.chromaWidth(), height = source.chromaHeight();
    int outWidth = destination.chromaWidth(), outHeight = destination.chromaHeight();
    above = atLeast(above, width);
    below = atLeast(below, width);
    bilinear.setColumns(
        0, outWidth, width, scale, 64 - destination.left % 2 * 128, 64 - source.left % 2 * 128);
    int outPhase = 128 - destination.top % 2 * 128, inPhase = 128 - source.top % 2 * 128;
    for (int top = 0, loaded = -1; top < outHeight; top++) {
      int position = Bilinear.position(top, height, scale, outPhase, inPhase);
      if (position >> 8 != loaded) {
        loaded = position >> 8;
        from.read(source.left / 2, source.top / 2 + loaded, width, above);
        from.read(source.left / 2, source.top / 2 + Math.min(loaded + 1, height - 1), width, below);
      }
      bilinear.row(above, below, position & 255, row);
      to.write(destination.left / 2, destination.top / 2 + top, outWidth, row);
    }
  }
}
