package dev.pisr.core;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;

/** An exported .tflite file whose version and checksum have been checked. */
public final class Model {
  private static final int FORMAT_VERSION = 2;
  private static final int MAX_BYTES = 16 << 20;
  private static final Pattern BLOCK =
      Pattern.compile("\\{\"pisr_crc32\": \"(.{8})\", [^\\{\\}]{1,1000}\\}");

  public final int scale;

  /** 3 for an RGB model, 1 for a luma model. */
  public final int channels;

  /** Input pixels that the network reads beyond each side of a tile. */
  final int halo;

  /** A tile's origin and size are multiples of this. */
  final int alignment;

  private final ByteBuffer content;

  /** Reads the stream to its end, and closes it. The name is for messages. */
  public static Model read(InputStream stream, String name) throws IOException {
    try (InputStream source = stream) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      byte[] chunk = new byte[16384];
      for (int count; (count = source.read(chunk)) >= 0; ) {
        bytes.write(chunk, 0, count);
        if (bytes.size() > MAX_BYTES) {
          throw new IOException(name + " is over 16 MB; give a file from pisr-export");
        }
      }
      return new Model(bytes.toByteArray(), name);
    }
  }

  private Model(byte[] bytes, String name) throws IOException {
    String text = new String(bytes, StandardCharsets.ISO_8859_1);
    Matcher block = BLOCK.matcher(text);
    if (!text.startsWith("TFL3", 4) || !block.find()) {
      throw new IOException(
          name + " is not a TFLite file with pisr metadata, which gives a model's scale and "
              + "receptive field; write one with pisr-export");
    }
    int version = number(block.group(), "format_version", 0);
    if (version > FORMAT_VERSION) {
      throw new IOException(name + " has the newer model format " + version + "; upgrade pisr");
    }
    CRC32 crc = new CRC32();
    crc.update(bytes, 0, block.start(1));
    crc.update(bytes, block.end(1), bytes.length - block.end(1));
    scale = number(block.group(), "scale", 0);
    halo = number(block.group(), "receptive_field", 0) / 2;
    alignment = number(block.group(), "alignment", 1);
    if (scale < 1 || scale > 16 || alignment < 1 || alignment > 64
        || !String.format("%08x", crc.getValue()).equals(block.group(1))) {
      throw new IOException(name + " is damaged; copy or export it again");
    }
    channels = block.group().contains("\"input\": \"rgb\"") ? 3 : 1;
    if (channels == 1 && !block.group().contains("\"input\": \"luma\"")) {
      throw new IOException(name + " takes input that is neither rgb nor luma; upgrade pisr");
    }
    content = ByteBuffer.allocateDirect(bytes.length).put(bytes);
    content.rewind();
  }

  /** The file, in the kind of buffer that LiteRT takes. */
  ByteBuffer content() {
    return content.duplicate().order(ByteOrder.nativeOrder());
  }

  private static int number(String block, String key, int absent) {
    Matcher field = Pattern.compile("\"" + key + "\": (\\d{1,4})").matcher(block);
    return field.find() ? Integer.parseInt(field.group(1)) : absent;
  }
}
