package dev.pisr.core;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;

/**
 * One model in LiteRT's Interpreter, which runs it on the calling thread: it gives XNNPACK no
 * thread pool, whatever setNumThreads says. So each of pisr's threads has an engine of its own.
 */
final class Engine {
  final Model model;
  final Patch input = new Patch(), output = new Patch();
  private final Interpreter interpreter;
  private final boolean signed;
  // Interpreter.run would make these two afresh for every tile.
  private final ByteBuffer[] inputs = new ByteBuffer[1];
  private final Map<Integer, Object> outputs = new HashMap<>();
  private ByteBuffer result;
  private int width, height;

  Engine(Model model) {
    this.model = model;
    Interpreter.Options options = new Interpreter.Options();
    options.setNumThreads(1);
    interpreter = new Interpreter(model.content(), options);
    Tensor tensor = interpreter.getInputTensor(0);
    signed = tensor.dataType() == DataType.INT8;
    if (!(signed || tensor.dataType() == DataType.UINT8) || tensor.shapeSignature()[1] > 0) {
      interpreter.close();
      throw new IllegalArgumentException(
          "the model is float or of a fixed size; export it as int8, without --size");
    }
  }

  /** Makes {@link #input} cover the window, and {@link #output} its enlargement. */
  void place(Area window) {
    if (window.width() != width || window.height() != height) {
      width = 0;
      interpreter.resizeInput(0, new int[] {1, window.height(), window.width(), model.channels});
      interpreter.allocateTensors();
      // LiteRT takes only buffers of exactly the tensors' sizes.
      input.bytes = new byte[window.width() * window.height() * model.channels];
      output.bytes = new byte[input.bytes.length * model.scale * model.scale];
      inputs[0] = ByteBuffer.wrap(input.bytes);
      outputs.put(0, result = ByteBuffer.wrap(output.bytes));
      width = window.width();
      height = window.height();
    }
    input.cover(window, model.channels);
    output.cover(output.area.set(window).times(model.scale), model.channels);
  }

  void run() {
    inputs[0].clear();
    result.clear();
    flipSign(input.bytes);
    interpreter.runForMultipleInputsOutputs(inputs, outputs);
    flipSign(input.bytes);
    flipSign(output.bytes);
  }

  /** Converts between uint8 and int8, if the file takes the second. */
  private void flipSign(byte[] bytes) {
    if (signed) {
      for (int i = 0; i < bytes.length; i++) {
        bytes[i] ^= (byte) 128;
      }
    }
  }

  void close() {
    interpreter.close();
  }
}
