package dev.pisr;

import dev.pisr.core.Engine;
import dev.pisr.core.Model;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;

/** The adapter to LiteRT's Interpreter. */
final class LiteRtEngine implements Engine {
  private final Interpreter interpreter;
  // Interpreter.run would make these two afresh for every tile.
  private final Object[] inputs = new Object[1];
  private final Map<Integer, Object> outputs = new HashMap<>();

  LiteRtEngine(Model model, int threads) {
    Interpreter.Options options = new Interpreter.Options();
    options.setNumThreads(threads);
    interpreter = new Interpreter(model.content(), options);
    Tensor input = interpreter.getInputTensor(0);
    if (input.dataType() != DataType.UINT8 || input.shapeSignature()[1] > 0) {
      interpreter.close();
      throw new IllegalArgumentException(
          "the model is float or of a fixed size; export it as int8, without --size");
    }
  }

  @Override
  public void resize(int width, int height, int channels) {
    interpreter.resizeInput(0, new int[] {1, height, width, channels});
    interpreter.allocateTensors();
  }

  @Override
  public void run(ByteBuffer input, ByteBuffer output) {
    inputs[0] = input;
    outputs.put(0, output);
    interpreter.runForMultipleInputsOutputs(inputs, outputs);
  }

  @Override
  public void close() {
    interpreter.close();
  }
}
