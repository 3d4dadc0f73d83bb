package android.graphics;

/** Stands in for Android's class on the JVM. */
public final class ImageFormat {
  public static final int YUV_420_888 = 0x23;
}
