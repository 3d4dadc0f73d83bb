package org.tensorflow.lite;

/** See {@link Interpreter}. */
public enum DataType {
  FLOAT32,
  UINT8,
  INT8
}
