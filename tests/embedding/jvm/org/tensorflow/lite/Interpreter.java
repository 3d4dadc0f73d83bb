package org.tensorflow.lite;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/**
 * For the JVM, where LiteRT's Android archive does not run: the calls that pisr makes, with the
 * published signatures and rules for buffers, on the real libLiteRt. It takes only 8-bit models of
 * any size.
 */
public final class Interpreter {
  /** Time inside LiteRT, on the main thread and on all others. */
  public static final AtomicLong MAIN_NANOS = new AtomicLong(), OTHER_NANOS = new AtomicLong();

  static {
    System.loadLibrary("pisr_jni");
  }

  public static class Options {
    /**
     * No effect, as in the real class: OpResolverLazyDelegateProxy::createXNNPackDelegate, in
     * tflite/java/src/main/native, makes the delegate with default options, so with no thread pool.
     */
    public Options setNumThreads(int numThreads) {
      return this;
    }
  }

  private long engine;
  private int[] shape;
  private ByteBuffer[] tensors;

  public Interpreter(ByteBuffer model, Options options) {
    require(model.isDirect() && model.order() == ByteOrder.nativeOrder(), "the model's buffer");
    engine = open(model);
  }

  public Tensor getInputTensor(int index) {
    return new Tensor() {
      @Override
      public DataType dataType() {
        return isSigned(engine) ? DataType.INT8 : DataType.UINT8;
      }

      @Override
      public int[] shapeSignature() {
        return new int[] {1, -1, -1, -1};
      }
    };
  }

  public void resizeInput(int index, int[] dims) {
    shape = dims.clone();
    tensors = null;
  }

  public void allocateTensors() {
    tensors = new ByteBuffer[2];
    resize(engine, shape[2], shape[1], tensors);
  }

  public void runForMultipleInputsOutputs(Object[] inputs, Map<Integer, Object> outputs) {
    ByteBuffer input = (ByteBuffer) inputs[0], output = (ByteBuffer) outputs.get(0);
    require(input.capacity() == tensors[0].capacity(), "the input's size");
    require(output.capacity() >= tensors[1].capacity(), "the output's size");
    tensors[0].clear();
    tensors[0].put(input);
    long start = System.nanoTime();
    run(engine);
    boolean isMain = Thread.currentThread().getName().equals("main");
    (isMain ? MAIN_NANOS : OTHER_NANOS).addAndGet(System.nanoTime() - start);
    tensors[1].clear();
    output.put(tensors[1]);
  }

  public void close() {
    close(engine);
    engine = 0;
  }

  private static void require(boolean met, String what) {
    if (!met) {
      throw new IllegalArgumentException("LiteRT would refuse " + what);
    }
  }

  private static native long open(ByteBuffer model);

  private static native boolean isSigned(long engine);

  private static native void resize(long engine, int width, int height, ByteBuffer[] ends);

  private static native void run(long engine);

  private static native void close(long engine);
}
