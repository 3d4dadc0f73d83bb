package android.graphics;

/** Stands in for Android's class on the JVM, with its bounds checks. It does not premultiply. */
public final class Bitmap {
  public enum Config {
    ARGB_8888
  }

  private final int width, height;
  private final int[] argb;
  private boolean hasAlpha = true;

  private Bitmap(int width, int height, int[] argb) {
    this.width = width;
    this.height = height;
    this.argb = argb;
  }

  public static Bitmap createBitmap(int width, int height, Config config) {
    if (width <= 0 || height <= 0) {
      throw new IllegalArgumentException("Android would refuse this size");
    }
    return new Bitmap(width, height, new int[Math.multiplyExact(width, height)]);
  }

  public Bitmap copy(Config config, boolean mutable) {
    return new Bitmap(width, height, argb.clone());
  }

  public int getWidth() {
    return width;
  }

  public int getHeight() {
    return height;
  }

  public Config getConfig() {
    return Config.ARGB_8888;
  }

  public boolean isMutable() {
    return true;
  }

  public boolean hasAlpha() {
    return hasAlpha;
  }

  public void setHasAlpha(boolean value) {
    hasAlpha = value;
  }

  public void recycle() {}

  public void getPixels(int[] pixels, int offset, int stride, int x, int y, int columns, int rows) {
    check(stride, x, y, columns, rows);
    for (int row = 0; row < rows; row++) {
      System.arraycopy(argb, (y + row) * width + x, pixels, offset + row * stride, columns);
    }
  }

  public void setPixels(int[] pixels, int offset, int stride, int x, int y, int columns, int rows) {
    check(stride, x, y, columns, rows);
    for (int row = 0; row < rows; row++) {
      System.arraycopy(pixels, offset + row * stride, argb, (y + row) * width + x, columns);
    }
  }

  private void check(int stride, int x, int y, int columns, int rows) {
    if ((x | y | columns | rows) < 0 || x + columns > width || y + rows > height
        || stride < columns) {
      throw new IllegalArgumentException("Android would refuse this rectangle");
    }
  }
}
