package dev.pisr;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.Rect;
import android.media.Image;
import dev.pisr.core.Changes;
import dev.pisr.core.Model;
import dev.pisr.core.Runner;
import dev.pisr.core.YuvFrame;
import java.io.IOException;

/** Enlarges Bitmaps and camera frames. Calls block and take turns: keep them off the UI thread. */
public final class Upscaler implements AutoCloseable {
  /** The bundled models. Each family has x2, x3 and x4, and the output's size chooses one. */
  public enum Family {
    /** For any input, and best on what is clean or lightly compressed. */
    SMALL,
    /** For ordinary JPEGs. Beyond x2, it is the same as SMALL_HEAVY. */
    SMALL_MEDIUM,
    /** For ordinary video, WebP and AVIF. Beyond x2, it is the same as SMALL_HEAVY. */
    SMALL_VIDEO,
    /** For heavily compressed images and video. */
    SMALL_HEAVY
  }

  /**
   * Keeps one destination up to date with a series of frames, and rewrites only what changes. The
   * result is that of a single call. Frames may differ in size. Do not write to the destination
   * while you use its stream.
   */
  public final class Stream {
    private final Changes history = new Changes();
    private final Bitmap bitmap;
    private final YuvFrame frame;

    private Stream(Bitmap bitmap, YuvFrame frame) {
      this.bitmap = bitmap;
      this.frame = frame;
    }

    public void upscale(Bitmap source) {
      require(bitmap != null, "this stream fills a YuvFrame; give it frames");
      run(source, bitmap, history);
    }

    public void upscale(Image source) {
      synchronized (Upscaler.this) {
        upscale(frameOf(source));
      }
    }

    public void upscale(YuvFrame source) {
      require(frame != null, "this stream fills a Bitmap; give it Bitmaps");
      run(source, frame, history);
    }
  }

  private static final int MAX_SIDE = 1000000;
  private static final long MAX_OUTPUT_PIXELS = 1L << 27; // 512 MB as a Bitmap
  private static final Bitmap.Config ARGB = Bitmap.Config.ARGB_8888;

  private final Models models;
  private final Runner runner;
  private final YuvFrame cameraFrame = new YuvFrame();
  private boolean closed;

  /** The bundled small models, on two threads. */
  public Upscaler(Context context) throws IOException {
    this(context, 2);
  }

  /** The bundled small models. */
  public Upscaler(Context context, int threads) throws IOException {
    this(context, Family.SMALL, threads);
  }

  public Upscaler(Context context, Family family, int threads) throws IOException {
    this(new Models(context.getAssets(), family), threads);
  }

  /** Your own model: its RGB file for Bitmaps and its luma file for frames. Either may be null. */
  public Upscaler(Model rgb, Model luma, int threads) {
    this(new Models(rgb, luma), threads);
  }

  private Upscaler(Models models, int threads) {
    require(threads > 0, "give 1 or more threads");
    this.models = models;
    runner = new Runner(threads);
  }

  /** Reads a model from the app's assets. */
  public static Model asset(Context context, String name) throws IOException {
    return Model.read(context.getAssets().open(name), name);
  }

  /** What {@link #upscale(Bitmap)} enlarges by. */
  public int getScale() {
    return models.scale;
  }

  /** From 0, plain interpolation, through 1, the model and the default, to 2. */
  public synchronized void setStrength(double strength) {
    runner.setStrength(strength);
  }

  /** Returns a new ARGB_8888 Bitmap. */
  public Bitmap upscale(Bitmap bitmap) {
    return upscale(bitmap, bitmap.getWidth() * getScale(), bitmap.getHeight() * getScale());
  }

  /** Returns a new ARGB_8888 Bitmap of this size. */
  public Bitmap upscale(Bitmap bitmap, int width, int height) {
    checkSizes(bitmap.getWidth(), bitmap.getHeight(), width, height);
    return run(bitmap, Bitmap.createBitmap(width, height, ARGB), null);
  }

  /** Fills and returns {@code reused}, a mutable ARGB_8888 Bitmap of any size, or null. */
  public Bitmap upscale(Bitmap bitmap, Bitmap reused) {
    return reused == null ? upscale(bitmap) : run(bitmap, reused, null);
  }

  /** Enlarges the crop rectangle of a YUV_420_888 image from the camera or a decoder. */
  public synchronized void upscale(Image image, YuvFrame result) {
    run(frameOf(image), result, null);
  }

  /** Enlarges a frame in I420, NV12, NV21 or any other 4:2:0 layout, to the result's size. */
  public void upscale(YuvFrame frame, YuvFrame result) {
    run(frame, result, null);
  }

  /** A stream into a mutable ARGB_8888 Bitmap. */
  public Stream stream(Bitmap destination) {
    return new Stream(destination, null);
  }

  /** A stream into the pixels that this frame points at now. */
  public Stream stream(YuvFrame destination) {
    return new Stream(null, destination.duplicate());
  }

  @Override
  public synchronized void close() {
    closed = true;
    runner.close();
  }

  private synchronized Bitmap run(Bitmap from, Bitmap to, Changes history) {
    require(
        to != from && to.isMutable() && to.getConfig() == ARGB,
        "the destination must be another Bitmap, mutable and ARGB_8888");
    Model model = choose(3, from.getWidth(), from.getHeight(), to.getWidth(), to.getHeight());
    Bitmap readable = from.getConfig() == ARGB ? from : from.copy(ARGB, false);
    require(readable != null, "the Bitmap cannot be copied; decode it as ARGB_8888");
    try {
      to.setHasAlpha(from.hasAlpha());
      runner.run(model, readable, to, history);
      return to;
    } finally {
      if (readable != from) {
        readable.recycle();
      }
    }
  }

  private synchronized void run(YuvFrame from, YuvFrame to, Changes history) {
    Model model = choose(1, from.getWidth(), from.getHeight(), to.getWidth(), to.getHeight());
    runner.run(model, from, to, history);
  }

  private Model choose(int channels, int width, int height, int outWidth, int outHeight) {
    if (closed) {
      throw new IllegalStateException("the upscaler is closed");
    }
    checkSizes(width, height, outWidth, outHeight);
    return models.get(channels, Math.max((double) outWidth / width, (double) outHeight / height));
  }

  private void checkSizes(int width, int height, int outWidth, int outHeight) {
    boolean byScale = outWidth == width * getScale() && outHeight == height * getScale();
    int shortest = Math.min(Math.min(width, height), Math.min(outWidth, outHeight));
    int longest = Math.max(Math.max(width, height), Math.max(outWidth, outHeight));
    if (shortest < 1 || (longest > MAX_SIDE && !byScale)
        || (long) outWidth * outHeight > MAX_OUTPUT_PIXELS) {
      throw new IllegalArgumentException(
          "cannot make " + outWidth + "x" + outHeight + " from " + width + "x" + height
              + "; give sides from 1 to " + MAX_SIDE + ", and at most 134 megapixels of output");
    }
  }

  private YuvFrame frameOf(Image image) {
    if (image.getFormat() != ImageFormat.YUV_420_888) {
      throw new IllegalArgumentException(
          "the image has format " + image.getFormat() + "; ask for YUV_420_888");
    }
    Image.Plane[] planes = image.getPlanes();
    cameraFrame.y.wrap(planes[0].getBuffer(), planes[0].getRowStride(), planes[0].getPixelStride());
    cameraFrame.u.wrap(planes[1].getBuffer(), planes[1].getRowStride(), planes[1].getPixelStride());
    cameraFrame.v.wrap(planes[2].getBuffer(), planes[2].getRowStride(), planes[2].getPixelStride());
    Rect crop = image.getCropRect();
    return cameraFrame.crop(crop.left, crop.top, crop.width(), crop.height());
  }

  static void require(boolean met, String message) {
    if (!met) {
      throw new IllegalArgumentException(message);
    }
  }
}
