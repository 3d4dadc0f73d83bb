package dev.pisr;

import android.content.res.AssetManager;
import dev.pisr.core.Model;
import java.io.IOException;

/**
 * The files that an upscaler chooses from: a bundled family, or the app's own RGB and luma pair.
 */
final class Models {
  private static final int MIN_SCALE = 2, MAX_SCALE = 4;

  /** The default. */
  final int scale;

  private final Model[] rgb = new Model[MAX_SCALE + 1], luma = new Model[MAX_SCALE + 1];
  private AssetManager assets;
  private Upscaler.Family family;

  /** Reads x2 now, so that missing assets fail early, and the others when they are needed. */
  Models(AssetManager assets, Upscaler.Family family) throws IOException {
    this.assets = assets;
    this.family = family;
    scale = MIN_SCALE;
    rgb[MIN_SCALE] = read(3, MIN_SCALE);
    luma[MIN_SCALE] = read(1, MIN_SCALE);
  }

  Models(Model ownRgb, Model ownLuma) {
    Upscaler.require(
        ownRgb == null ? ownLuma != null : ownLuma == null || ownLuma.scale == ownRgb.scale,
        "give one or two models of one scale");
    scale = (ownRgb != null ? ownRgb : ownLuma).scale;
    rgb[0] = ownRgb;
    luma[0] = ownLuma;
  }

  /** The file with this many channels that best enlarges by the ratio. */
  Model get(int channels, double ratio) {
    Model[] files = channels == 3 ? rgb : luma;
    // Shrinking the next scale up is sharper than stretching the one below, except by a little.
    int index =
        assets == null ? 0 : (int) Math.max(MIN_SCALE, Math.ceil(Math.min(ratio - 0.1, MAX_SCALE)));
    if (files[index] == null && assets != null) {
      try {
        files[index] = read(channels, index);
      } catch (IOException error) {
        throw new IllegalStateException(error.getMessage(), error);
      }
    }
    if (files[index] == null) {
      throw new IllegalStateException(
          "this needs " + (channels == 3 ? "an RGB" : "a luma") + " model");
    }
    if (files[index].channels != channels) {
      throw new IllegalArgumentException(
          "this needs a model exported with --input " + kind(channels));
    }
    return files[index];
  }

  private Model read(int channels, int enlargement) throws IOException {
    String suffix = family == Upscaler.Family.SMALL ? "" : "-heavy";
    if (enlargement == MIN_SCALE && family == Upscaler.Family.SMALL_MEDIUM) {
      suffix = "-medium";
    } else if (enlargement == MIN_SCALE && family == Upscaler.Family.SMALL_VIDEO) {
      suffix = "-video";
    }
    String name = "pisr/small-x" + enlargement + suffix + "." + kind(channels) + ".tflite";
    return Model.read(assets.open(name), name);
  }

  private static String kind(int channels) {
    return channels == 3 ? "rgb" : "luma";
  }
}
