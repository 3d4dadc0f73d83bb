package dev.pisr;

import android.graphics.Bitmap;
import dev.pisr.core.ArgbPicture;

/** getPixels and setPixels undo and redo Android's premultiplied alpha. */
final class BitmapPicture implements ArgbPicture {
  Bitmap bitmap;

  @Override
  public int width() {
    return bitmap.getWidth();
  }

  @Override
  public int height() {
    return bitmap.getHeight();
  }

  @Override
  public boolean hasAlpha() {
    return bitmap.hasAlpha();
  }

  @Override
  public void read(int[] pixels, int left, int top, int width, int height) {
    bitmap.getPixels(pixels, 0, width, left, top, width, height);
  }

  @Override
  public void write(int[] pixels, int left, int top, int width, int height) {
    bitmap.setPixels(pixels, 0, width, left, top, width, height);
  }
}
