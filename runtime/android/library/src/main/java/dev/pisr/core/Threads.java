package dev.pisr.core;

/**
 * Runs a task on several threads, one of them the caller's. Unlike an Executor, it makes no
 * garbage. Its own threads end when they have been idle for a while, so there is nothing to close.
 */
final class Threads implements Runnable {
  /** Takes shared work until none is left. Calls that overlap have different indices. */
  interface Task {
    void run(int index);
  }

  private static final long IDLE_MS = 2000;

  private final Task task;
  private int alive, wanted, busy;
  private Throwable failure;

  Threads(Task task) {
    this.task = task;
  }

  /** Returns when every thread has finished, and throws what any of them threw. */
  void runOn(int count) {
    try {
      invite(count - 1);
      task.run(0);
    } finally {
      finish();
    }
  }

  private synchronized void invite(int helpers) {
    wanted = helpers;
    for (; alive < helpers; alive++) {
      Thread thread = new Thread(this, "pisr");
      thread.setDaemon(true);
      thread.start();
    }
    notifyAll();
  }

  private synchronized void finish() {
    boolean interrupted = false;
    for (wanted = 0; busy > 0; ) {
      try {
        wait();
      } catch (InterruptedException interruption) {
        interrupted = true; // the others are still writing to the caller's pixels
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
    Throwable thrown = failure;
    failure = null;
    if (thrown instanceof Error) {
      throw (Error) thrown;
    } else if (thrown != null) {
      throw (RuntimeException) thrown;
    }
  }

  @Override
  public void run() {
    for (int index; (index = nextIndex()) > 0; ) {
      try {
        task.run(index);
        done(null);
      } catch (RuntimeException | Error thrown) {
        done(thrown);
      }
    }
  }

  /** 0 tells the thread to end. */
  private synchronized int nextIndex() {
    long deadline = System.nanoTime() / 1000000 + IDLE_MS;
    try {
      for (long left = IDLE_MS; wanted == 0 && left > 0;
          left = deadline - System.nanoTime() / 1000000) {
        wait(left);
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
    if (wanted == 0) {
      alive--;
      return 0;
    }
    busy++;
    return wanted--;
  }

  private synchronized void done(Throwable thrown) {
    failure = failure != null ? failure : thrown;
    busy--;
    notifyAll();
  }
}
