package dev.pisr.sample;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Bitmap;
import android.net.Uri;
import android.os.Bundle;
import android.os.SystemClock;
import android.view.View;
import android.view.ViewGroup;
import android.widget.Button;
import android.widget.LinearLayout;
import android.widget.TextView;
import dev.pisr.Upscaler;
import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Pick a photo, upscale it off the main thread, and compare. */
public final class MainActivity extends Activity {
  private static final int PICK = 1;

  private final ExecutorService worker = Executors.newSingleThreadExecutor();
  private TextView status;
  private CompareView compare;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    Button pick = new Button(this);
    pick.setText("Pick a photo");
    pick.setOnClickListener(
        new View.OnClickListener() {
          @Override
          public void onClick(View view) {
            Intent intent = new Intent(Intent.ACTION_OPEN_DOCUMENT).setType("image/*");
            startActivityForResult(intent.addCategory(Intent.CATEGORY_OPENABLE), PICK);
          }
        });
    status = new TextView(this);
    compare = new CompareView(this);
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.setFitsSystemWindows(true);
    column.addView(pick);
    column.addView(status);
    column.addView(compare, new LinearLayout.LayoutParams(ViewGroup.LayoutParams.MATCH_PARENT, 0, 1));
    setContentView(column);
  }

  @Override
  protected void onActivityResult(int request, int result, Intent data) {
    if (request != PICK || result != RESULT_OK || data == null) {
      return;
    }
    final Uri uri = data.getData();
    status.setText("Upscaling");
    worker.execute(
        new Runnable() {
          @Override
          public void run() {
            upscale(uri);
          }
        });
  }

  private void upscale(Uri uri) {
    try (Upscaler upscaler = new Upscaler(this)) {
      Bitmap before = Photos.decode(this, uri, compare.maxSide() / upscaler.getScale());
      long start = SystemClock.elapsedRealtime();
      Bitmap after = upscaler.upscale(before);
      long elapsedMs = SystemClock.elapsedRealtime() - start;
      show(after.getWidth() + "x" + after.getHeight() + " in " + elapsedMs + " ms", before, after);
    } catch (IOException | RuntimeException | OutOfMemoryError error) {
      show("Failed: " + error.getMessage(), null, null);
    }
  }

  private void show(final String text, final Bitmap before, final Bitmap after) {
    runOnUiThread(
        new Runnable() {
          @Override
          public void run() {
            status.setText(text);
            compare.show(before, after);
          }
        });
  }

  @Override
  protected void onDestroy() {
    worker.shutdown();
    super.onDestroy();
  }
}
