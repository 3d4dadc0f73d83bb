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
  private final Paint paint = new Paint(Paint.FILTER_BITMAP_FLAG);
  private final RectF place = new RectF();
  private Bitmap before, after;
  private float split = 0.5f;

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

  @Override
  protected void onDraw(Canvas canvas) {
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
