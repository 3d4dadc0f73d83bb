package dev.pisr;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.Rect;
import android.media.Image;
import dev.pisr.core.ArgbUpscaler;
import dev.pisr.core.Model;
import dev.pisr.core.YuvFrame;
import dev.pisr.core.YuvUpscaler;
import java.io.IOException;

/** Enlarges Bitmaps and camera frames. Calls block and take turns: keep them off the UI thread. */
public final class Upscaler implements AutoCloseable {
  private final Model rgbModel, lumaModel;
  private final int threads;
  private final BitmapPicture source = new BitmapPicture(), destination = new BitmapPicture();
  private final YuvFrame cameraFrame = new YuvFrame();
  private ArgbUpscaler bitmaps;
  private YuvUpscaler frames;
  private boolean closed;

  /** The bundled small-x2 model, on two threads. */
  public Upscaler(Context context) throws IOException {
    this(context, 2);
  }

  /** The bundled small-x2 model. */
  public Upscaler(Context context, int threads) throws IOException {
    this(
        asset(context, "pisr/small-x2.rgb.tflite"),
        asset(context, "pisr/small-x2.luma.tflite"),
        threads);
  }

  /** Your own model: its RGB file for Bitmaps and its luma file for frames. Either may be null. */
  public Upscaler(Model rgb, Model luma, int threads) {
    if (threads < 1 || (rgb == null ? luma == null : luma != null && luma.scale != rgb.scale)) {
      throw new IllegalArgumentException("give one or two models of one scale, and 1 or more threads");
    }
    rgbModel = rgb;
    lumaModel = luma;
    this.threads = threads;
  }

  /** Reads a model from the app's assets. */
  public static Model asset(Context context, String name) throws IOException {
    return Model.read(context.getAssets().open(name), name);
  }

  public int getScale() {
    return (rgbModel != null ? rgbModel : lumaModel).scale;
  }

  /** Returns a new ARGB_8888 Bitmap. */
  public Bitmap upscale(Bitmap bitmap) {
    return upscale(bitmap, null);
  }

  /** Fills and returns {@code reused}, a mutable ARGB_8888 Bitmap of the right size, or null. */
  public synchronized Bitmap upscale(Bitmap bitmap, Bitmap reused) {
    if (bitmaps == null) {
      bitmaps = new ArgbUpscaler(rgbModel, engine(rgbModel, "an RGB"));
    }
    int width = bitmap.getWidth(), height = bitmap.getHeight(), scale = getScale();
    bitmaps.checkSize(width, height);
    Bitmap.Config config = Bitmap.Config.ARGB_8888;
    if (reused != null && (!reused.isMutable() || reused.getConfig() != config)) {
      throw new IllegalArgumentException("the destination must be a mutable ARGB_8888 Bitmap");
    }
    Bitmap result = reused != null ? reused : Bitmap.createBitmap(width * scale, height * scale, config);
    Bitmap readable = bitmap.getConfig() == config ? bitmap : bitmap.copy(config, false);
    if (readable == null) {
      throw new IllegalArgumentException("the Bitmap cannot be copied; decode it as ARGB_8888");
    }
    try {
      result.setHasAlpha(bitmap.hasAlpha());
      source.bitmap = readable;
      destination.bitmap = result;
      bitmaps.upscale(source, destination);
      return result;
    } finally {
      source.bitmap = destination.bitmap = null;
      if (readable != bitmap) {
        readable.recycle();
      }
    }
  }

  /** Enlarges the crop rectangle of a YUV_420_888 image from the camera or a decoder. */
  public synchronized void upscale(Image image, YuvFrame result) {
    if (image.getFormat() != ImageFormat.YUV_420_888) {
      throw new IllegalArgumentException("the image has format " + image.getFormat() + "; ask for YUV_420_888");
    }
    Image.Plane[] planes = image.getPlanes();
    cameraFrame.y.wrap(planes[0].getBuffer(), planes[0].getRowStride(), planes[0].getPixelStride());
    cameraFrame.u.wrap(planes[1].getBuffer(), planes[1].getRowStride(), planes[1].getPixelStride());
    cameraFrame.v.wrap(planes[2].getBuffer(), planes[2].getRowStride(), planes[2].getPixelStride());
    Rect crop = image.getCropRect();
    upscale(cameraFrame.crop(crop.left, crop.top, crop.width(), crop.height()), result);
  }

  /** Enlarges a frame in I420, NV12, NV21 or any other 4:2:0 layout. */
  public synchronized void upscale(YuvFrame frame, YuvFrame result) {
    if (frames == null) {
      frames = new YuvUpscaler(lumaModel, engine(lumaModel, "a luma"));
    }
    frames.upscale(frame, result);
  }

  private LiteRtEngine engine(Model model, String kind) {
    if (closed || model == null) {
      throw new IllegalStateException(closed ? "the upscaler is closed" : "this needs " + kind + " model");
    }
    return new LiteRtEngine(model, threads);
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (bitmaps != null) {
      bitmaps.close();
    }
    if (frames != null) {
      frames.close();
    }
  }
}
