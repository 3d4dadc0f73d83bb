package dev.pisr.core;

import java.nio.ByteBuffer;

/** An interpreter with one uint8 model loaded. */
public interface Engine extends AutoCloseable {
  /** Takes pictures of this shape from now on. */
  void resize(int width, int height, int channels);

  /** Both buffers are direct and in native order, with exactly the tensors' sizes. */
  void run(ByteBuffer input, ByteBuffer output);

  @Override
  void close();
}
