package dev.pisr;

import com.sun.management.ThreadMXBean;
import dev.pisr.core.ArgbPicture;
import dev.pisr.core.ArgbUpscaler;
import dev.pisr.core.Model;
import dev.pisr.core.YuvFrame;
import dev.pisr.core.YuvUpscaler;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Scanner;
import org.tensorflow.lite.Interpreter;

/**
 * Runs the core for the tests and the timings. Each line of input is a job of tab-separated fields:
 * model, layout, width, height, input file, output file, repeats, and for the layout "camera" the
 * row stride and the crop's left and top. Each line of output is an error, or "ok", the median
 * milliseconds in all and inside LiteRT, and the bytes that the last repeat allocated.
 */
public final class Driver {
  private record Pixels(int[] argb, int width, int height, boolean hasAlpha) implements ArgbPicture {
    @Override
    public void read(int[] pixels, int left, int top, int columns, int rows) {
      for (int row = 0; row < rows; row++) {
        System.arraycopy(argb, (top + row) * width + left, pixels, row * columns, columns);
      }
    }

    @Override
    public void write(int[] pixels, int left, int top, int columns, int rows) {
      for (int row = 0; row < rows; row++) {
        System.arraycopy(pixels, row * columns, argb, (top + row) * width + left, columns);
      }
    }
  }

  private Driver() {}

  private static String timed(Runnable job, int repeats) {
    ThreadMXBean thread = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long[] all = new long[repeats], inference = new long[repeats];
    long allocated = 0;
    for (int i = 0; i < repeats; i++) {
      Interpreter.inferenceNanos = 0;
      long before = thread.getCurrentThreadAllocatedBytes(), start = System.nanoTime();
      job.run();
      all[i] = System.nanoTime() - start;
      allocated = thread.getCurrentThreadAllocatedBytes() - before;
      inference[i] = Interpreter.inferenceNanos;
    }
    Arrays.sort(all);
    Arrays.sort(inference);
    return "ok " + all[repeats / 2] / 1e6 + " " + inference[repeats / 2] / 1e6 + " " + allocated;
  }

  /** A frame as cameras give it: NV21 with padded rows, each plane ending at its last sample. */
  private static YuvFrame camera(ByteBuffer in, int width, int height, int stride, int left, int top) {
    int rows = top + height, chroma = stride * rows, columns = left + width;
    int chromaSize = stride * ((rows + 1) / 2 - 1) + (columns + 1) / 2 * 2 - 1;
    YuvFrame frame = new YuvFrame();
    frame.y.wrap(in.slice(0, stride * (rows - 1) + columns), stride, 1);
    frame.v.wrap(in.slice(chroma, chromaSize), stride, 2);
    frame.u.wrap(in.slice(chroma + 1, chromaSize), stride, 2);
    return frame.crop(left, top, width, height);
  }

  private static String run(String[] job) throws IOException {
    Model model = Model.read(new FileInputStream(job[0]), job[0]);
    int width = Integer.parseInt(job[2]), height = Integer.parseInt(job[3]);
    int repeats = Integer.parseInt(job[6]), scale = model.scale;
    ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(Path.of(job[4]))), out;
    String result;
    if (job[1].endsWith("rgb")) {
      try (ArgbUpscaler upscaler = new ArgbUpscaler(model, new LiteRtEngine(model, 1))) {
        upscaler.checkSize(width, height);
        Pixels from = new Pixels(new int[width * height], width, height, job[1].equals("argb"));
        Pixels to = new Pixels(new int[from.argb.length * scale * scale], width * scale, height * scale, true);
        in.asIntBuffer().get(from.argb);
        result = timed(() -> upscaler.upscale(from, to), repeats);
        out = ByteBuffer.allocate(4 * to.argb.length);
        out.asIntBuffer().put(to.argb);
      }
    } else {
      boolean camera = job[1].equals("camera");
      YuvFrame.Layout layout = YuvFrame.Layout.valueOf(camera ? "I420" : job[1]);
      YuvFrame from =
          camera
              ? camera(in, width, height, Integer.parseInt(job[7]), Integer.parseInt(job[8]), Integer.parseInt(job[9]))
              : new YuvFrame().wrap(in, layout, width, height);
      out = ByteBuffer.allocate(YuvFrame.byteCount(width * scale, height * scale));
      YuvFrame to = new YuvFrame().wrap(out, layout, width * scale, height * scale);
      try (YuvUpscaler upscaler = new YuvUpscaler(model, new LiteRtEngine(model, 1))) {
        result = timed(() -> upscaler.upscale(from, to), repeats);
      }
    }
    Files.write(Path.of(job[5]), out.array());
    return result;
  }

  public static void main(String[] arguments) {
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      try {
        System.out.println(run(lines.nextLine().split("\t")));
      } catch (IOException | IllegalArgumentException error) {
        System.out.println("error " + error.getMessage());
      }
    }
  }
}
