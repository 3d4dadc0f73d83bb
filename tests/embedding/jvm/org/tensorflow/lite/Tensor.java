package org.tensorflow.lite;

/** See {@link Interpreter}. */
public interface Tensor {
  DataType dataType();

  int[] shapeSignature();
}
