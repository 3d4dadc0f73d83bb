package dev.pisr.sample;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Matrix;
import android.media.ExifInterface;
import android.net.Uri;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** Decodes a picked photo, upright, with no side over a limit. */
final class Photos {
  private static final int[] DEGREES_BY_ORIENTATION = {0, 0, 0, 180, 180, 90, 90, 270, 270};

  private Photos() {}

  static Bitmap decode(Context context, Uri uri, int maxSide) throws IOException {
    // At API 23, ExifInterface reads only files.
    File copy = File.createTempFile("photo", null, context.getCacheDir());
    try {
      try (InputStream in = context.getContentResolver().openInputStream(uri);
          OutputStream out = new FileOutputStream(copy)) {
        byte[] chunk = new byte[65536];
        for (int count; (count = in.read(chunk)) >= 0; ) {
          out.write(chunk, 0, count);
        }
      }
      return upright(decode(copy.getPath(), maxSide), new ExifInterface(copy.getPath()));
    } finally {
      copy.delete();
    }
  }

  private static Bitmap decode(String path, int maxSide) throws IOException {
    BitmapFactory.Options options = new BitmapFactory.Options();
    options.inJustDecodeBounds = true;
    BitmapFactory.decodeFile(path, options);
    options.inJustDecodeBounds = false;
    options.inSampleSize = 1;
    while (Math.max(options.outWidth, options.outHeight) > maxSide * options.inSampleSize) {
      options.inSampleSize *= 2;
    }
    Bitmap bitmap = BitmapFactory.decodeFile(path, options);
    if (bitmap == null) {
      throw new IOException("that file is not an image; pick another");
    }
    return bitmap;
  }

  private static Bitmap upright(Bitmap bitmap, ExifInterface exif) {
    int orientation = exif.getAttributeInt(ExifInterface.TAG_ORIENTATION, 1);
    if (orientation < 2 || orientation > 8) {
      return bitmap;
    }
    Matrix matrix = new Matrix();
    matrix.setRotate(DEGREES_BY_ORIENTATION[orientation]);
    if (orientation == 2 || orientation == 4 || orientation == 5 || orientation == 7) {
      matrix.postScale(-1, 1);
    }
    return Bitmap.createBitmap(bitmap, 0, 0, bitmap.getWidth(), bitmap.getHeight(), matrix, false);
  }
}
