package dev.pisr.core;

import android.graphics.Bitmap;
import java.util.concurrent.atomic.AtomicInteger;

/** Shares an image's tiles between threads. It serves dev.pisr.Upscaler, one call at a time. */
public final class Runner {
  private static final int MAX_THREADS = 64;

  private final BitmapJob bitmaps = new BitmapJob();
  private final YuvJob frames = new YuvJob();
  private final Grid tiles = new Grid();
  private final AtomicInteger next = new AtomicInteger();
  private final Worker[] workers;
  private final Threads threads =
      new Threads(
          new Threads.Task() {
            @Override
            public void run(int index) {
              runTiles(workers[index]);
            }
          });
  private int strength = Job.FULL_STRENGTH;
  private Job job;
  private Changes changes;

  public Runner(int threadCount) {
    workers = new Worker[Math.min(threadCount, MAX_THREADS)];
    for (int i = 0; i < workers.length; i++) {
      workers[i] = new Worker();
    }
  }

  public void setStrength(double value) {
    if (!(value >= 0 && value <= 2)) {
      throw new IllegalArgumentException("the strength is " + value + "; give 0 to 2");
    }
    strength = (int) (value * Job.FULL_STRENGTH + 0.5);
  }

  /** With a stream's {@code history}, skips what no change can have reached. */
  public void run(Model model, Bitmap from, Bitmap to, Changes history) {
    try {
      bitmaps.prepare(model, strength, from, to);
      run(bitmaps, history);
    } finally {
      bitmaps.release();
    }
  }

  public void run(Model model, YuvFrame from, YuvFrame to, Changes history) {
    from.check();
    to.check();
    frames.prepare(model, strength, from, to);
    run(frames, history);
  }

  public void close() {
    for (Worker worker : workers) {
      worker.close();
    }
  }

  private void run(Job newJob, Changes history) {
    job = newJob;
    changes = history;
    boolean finished = false;
    try {
      Area area = job.input;
      if (changes != null) {
        job.compare(changes);
        area = changes.activeArea(job.reach);
      }
      if (area != null) {
        tiles.planLarge(job, area, workers.length);
        next.set(0);
        threads.runOn(Math.min(workers.length, tiles.count()));
      }
      finished = true;
    } finally {
      if (changes != null && !finished) {
        changes.forget();
      }
      changes = null;
    }
  }

  private void runTiles(Worker worker) {
    for (int index; (index = next.getAndIncrement()) < tiles.count(); ) {
      if (findChanges(tiles, index, worker) && (changes == null || !ranSmallTiles(worker))) {
        findChanges(tiles, index, worker);
        job.runTile(worker, Worker.LARGE);
      }
    }
  }

  /** Gives the worker a tile, with its core cropped to what needs doing, if anything does. */
  private boolean findChanges(Grid grid, int index, Worker worker) {
    grid.tile(index, worker.window, worker.core);
    return changes == null || changes.cropToChanges(worker.core, job.reach);
  }

  /** Runs the changed parts of the worker's large tile as small ones, if that is cheaper. */
  private boolean ranSmallTiles(Worker worker) {
    Grid small = worker.smallTiles;
    small.planSmall(job, worker.core);
    int count = 0;
    for (int i = 0; i < small.count(); i++) {
      count += findChanges(small, i, worker) ? 1 : 0;
    }
    if (count * small.cost() >= tiles.cost()) {
      return false;
    }
    for (int i = 0; i < small.count(); i++) {
      if (findChanges(small, i, worker)) {
        job.runTile(worker, Worker.SMALL);
      }
    }
    return true;
  }
}
