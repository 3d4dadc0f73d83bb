package android.media;

import android.graphics.ImageFormat;
import android.graphics.Rect;
import java.nio.ByteBuffer;

/** Stands in for Android's class on the JVM. */
public record Image(Plane[] getPlanes, Rect getCropRect) {
  public record Plane(ByteBuffer getBuffer, int getRowStride, int getPixelStride) {}

  public int getFormat() {
    return ImageFormat.YUV_420_888;
  }
}
