package dev.pisr;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.Rect;
import android.media.Image;
import com.sun.management.ThreadMXBean;
import dev.pisr.core.Model;
import dev.pisr.core.YuvFrame;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import org.tensorflow.lite.Interpreter;

/** Runs the library's public calls for the tests and the timings. drivers.py has the protocol. */
public final class Driver {
  private static final byte POISON = (byte) 0xAB;

  private final String model, format, mode;
  private final int threads, width, height, padding, left, top, repeats;
  private final double strength;
  private final ByteBuffer in;
  private final Path out;
  private final int channels;
  private Bitmap bitmap;
  private ByteBuffer frame;

  private Driver(String[] job) throws IOException {
    model = job[0];
    format = job[1];
    mode = job[2];
    threads = Integer.parseInt(job[3]);
    width = Integer.parseInt(job[4]);
    height = Integer.parseInt(job[5]);
    padding = Integer.parseInt(job[6]);
    left = Integer.parseInt(job[8]);
    top = Integer.parseInt(job[9]);
    repeats = Integer.parseInt(job[10]);
    strength = Double.parseDouble(job[11]);
    in = ByteBuffer.wrap(Files.readAllBytes(Path.of(job[12]))).order(ByteOrder.LITTLE_ENDIAN);
    out = Path.of(job[13]);
    channels = format.startsWith("RGB") ? format.length() : 1;
  }

  private Upscaler open() throws IOException {
    if (model.startsWith("SMALL")) {
      return new Upscaler(new Context(), Upscaler.Family.valueOf(model), threads);
    }
    Model file = Model.read(new FileInputStream(model), model);
    return new Upscaler(file, file, threads);
  }

  private Bitmap readBitmap(int columns, int rows) {
    int[] argb = new int[columns * rows];
    for (int i = 0; i < argb.length; i++) {
      argb[i] = (in.get() & 255) << 16 | (in.get() & 255) << 8 | in.get() & 255;
      argb[i] |= (channels == 4 ? in.get() : 255) << 24;
    }
    Bitmap read = Bitmap.createBitmap(columns, rows, Bitmap.Config.ARGB_8888);
    read.setHasAlpha(channels == 4);
    read.setPixels(argb, 0, columns, 0, 0, columns, rows);
    return read;
  }

  /** A plane as cameras give it: with padded rows, and ending at its last sample. */
  private Image.Plane cameraPlane(int at, int columns, int rows, int step) {
    int length = (columns - 1) * step + 1, stride = columns * step + padding;
    ByteBuffer samples = ByteBuffer.allocateDirect((rows - 1) * stride + length);
    for (int row = 0; row < rows; row++) {
      samples.put(row * stride, in, at + row * columns * step, length);
    }
    return new Image.Plane(samples, stride, step);
  }

  private Image readImage(int columns, int rows) {
    int at = in.position(), across = (columns + 1) / 2, down = (rows + 1) / 2;
    int step = format.equals("I420") ? 1 : 2, first = at + columns * rows;
    int second = first + (step == 1 ? across * down : 1);
    Image.Plane[] planes = {
      cameraPlane(at, columns, rows, 1),
      cameraPlane(format.equals("NV21") ? second : first, across, down, step),
      cameraPlane(format.equals("NV21") ? first : second, across, down, step),
    };
    return new Image(planes, new Rect(left, top, columns, rows));
  }

  /** One call for each frame. */
  private List<Runnable> calls(Upscaler upscaler) {
    List<Runnable> calls = new ArrayList<>();
    boolean single = mode.equals("single");
    if (channels > 1) {
      Upscaler.Stream stream = null;
      while (in.hasRemaining()) {
        Bitmap source = readBitmap(in.getInt(), in.getInt());
        if (bitmap == null) {
          bitmap = upscaler.upscale(source, width, height);
          stream = upscaler.stream(bitmap);
        }
        Upscaler.Stream used = stream;
        calls.add(single ? () -> upscaler.upscale(source, bitmap) : () -> used.upscale(source));
      }
      return calls;
    }
    YuvFrame.Layout layout = YuvFrame.Layout.valueOf(format);
    frame = ByteBuffer.allocateDirect(YuvFrame.byteCount(width, height));
    YuvFrame result = new YuvFrame().wrap(frame, layout, width, height);
    Upscaler.Stream stream = upscaler.stream(result);
    while (in.hasRemaining()) {
      int columns = in.getInt(), rows = in.getInt();
      if (padding > 0) {
        Image source = readImage(columns, rows);
        calls.add(single ? () -> upscaler.upscale(source, result) : () -> stream.upscale(source));
      } else {
        YuvFrame source = new YuvFrame().wrap(in, layout, columns, rows);
        calls.add(single ? () -> upscaler.upscale(source, result) : () -> stream.upscale(source));
      }
      in.position(Math.min(in.position() + YuvFrame.byteCount(columns, rows), in.limit()));
    }
    return calls;
  }

  /** The result, packed. It is then spoilt, unless a stream still needs it. */
  private byte[] take() {
    boolean spoil = !mode.equals("stream");
    if (channels == 1) {
      byte[] bytes = new byte[frame.capacity()];
      frame.get(0, bytes);
      for (int i = 0; spoil && i < bytes.length; i++) {
        frame.put(i, POISON);
      }
      return bytes;
    }
    int[] argb = new int[width * height];
    bitmap.getPixels(argb, 0, width, 0, 0, width, height);
    byte[] bytes = new byte[argb.length * channels];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) Integer.rotateRight(argb[i / channels], 16 - 8 * (i % channels));
    }
    if (spoil) {
      Arrays.fill(argb, 0x01010101 * (POISON & 255));
      bitmap.setPixels(argb, 0, width, 0, 0, width, height);
    }
    return bytes;
  }

  private String run() throws IOException {
    ThreadMXBean thread = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    ByteArrayOutputStream results = new ByteArrayOutputStream();
    long best = Long.MAX_VALUE, inference = 0, allocated = 0, own = 0, others = 0;
    try (Upscaler upscaler = open()) {
      upscaler.setStrength(strength);
      Runnable[] calls = calls(upscaler).toArray(Runnable[]::new);
      for (Runnable call : calls) {
        call.run();
        results.write(take());
      }
      for (int i = 0; i < repeats; i++) {
        Interpreter.MAIN_NANOS.set(0);
        Interpreter.OTHER_NANOS.set(0);
        long before = thread.getCurrentThreadAllocatedBytes(), start = System.nanoTime();
        for (Runnable call : calls) {
          call.run();
        }
        long elapsed = (System.nanoTime() - start) / calls.length;
        allocated = thread.getCurrentThreadAllocatedBytes() - before;
        own += Interpreter.MAIN_NANOS.get();
        others += Interpreter.OTHER_NANOS.get();
        if (elapsed < best) {
          best = elapsed;
          inference = Interpreter.MAIN_NANOS.get() / calls.length;
        }
      }
    }
    Files.write(out, results.toByteArray());
    double shared = (double) others / Math.max(own + others, 1);
    return "ok " + best / 1e6 + " " + shared + " " + inference / 1e6 + " " + allocated;
  }

  public static void main(String[] arguments) {
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      try {
        System.out.println(new Driver(lines.nextLine().split("\t")).run());
      } catch (IOException | IllegalArgumentException error) {
        System.out.println("error " + error.getMessage());
      }
    }
  }
}
