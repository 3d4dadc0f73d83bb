package dev.pisr.sample;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.graphics.RectF;
import android.view.MotionEvent;
import android.view.View;

/** The middle of a photo, before on the left and after on the right, with a line to drag. */
final class CompareView extends View {
  /** A square of this side takes 64 MB. Android refuses to draw a Bitmap of over 100 MB. */
  private static final int MAX_SIDE = 4096;

  private final Paint paint = new Paint(Paint.FILTER_BITMAP_FLAG);
  private final RectF place = new RectF();
  private Bitmap before, after;
  private float split = 0.5f;
  private volatile int textureSide = 2048; // what any device draws, until the canvas says

  CompareView(Context context) {
    super(context);
    paint.setColor(Color.WHITE);
    paint.setStrokeWidth(3);
  }

  void show(Bitmap original, Bitmap enlarged) {
    before = original;
    after = enlarged;
    invalidate();
  }

  /** The longest side of a Bitmap that this view can draw. */
  int maxSide() {
    return Math.min(MAX_SIDE, textureSide);
  }

  @Override
  protected void onDraw(Canvas canvas) {
    textureSide = Math.min(canvas.getMaximumBitmapWidth(), canvas.getMaximumBitmapHeight());
    if (after == null) {
      return;
    }
    // Twice the enlargement's size, since a phone's own pixels are too fine to judge.
    place.set(-after.getWidth(), -after.getHeight(), after.getWidth(), after.getHeight());
    place.offset(getWidth() / 2, getHeight() / 2);
    float line = split * getWidth();
    drawBetween(canvas, before, 0, line);
    drawBetween(canvas, after, line, getWidth());
    canvas.drawLine(line, 0, line, getHeight(), paint);
  }

  private void drawBetween(Canvas canvas, Bitmap bitmap, float left, float right) {
    canvas.save();
    canvas.clipRect(left, 0, right, getHeight());
    canvas.drawBitmap(bitmap, null, place, paint);
    canvas.restore();
  }

  @Override
  public boolean onTouchEvent(MotionEvent event) {
    split = event.getX() / getWidth();
    invalidate();
    return true;
  }
}
