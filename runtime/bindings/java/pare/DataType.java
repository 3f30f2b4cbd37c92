package pare;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** The types of tensors that Java can hold. */
public enum DataType {
  FLOAT32(0, 4, float.class, Float.class, FloatBuffer.class),
  INT32(2, 4, int.class, Integer.class, IntBuffer.class),
  UINT8(3, 1, byte.class, Byte.class, ByteBuffer.class),
  INT64(4, 8, long.class, Long.class, LongBuffer.class),
  STRING(5, -1, String.class, String.class, null),
  BOOL(6, 1, boolean.class, Boolean.class, ByteBuffer.class),
  INT16(7, 2, short.class, Short.class, ShortBuffer.class),
  INT8(9, 1, byte.class, Byte.class, ByteBuffer.class);

  private final int numberInFiles;
  private final int byteSize;
  final Class<?> element;
  final Class<?> boxed;
  final Class<? extends Buffer> buffer;

  DataType(int numberInFiles, int byteSize, Class<?> element, Class<?> boxed,
      Class<? extends Buffer> buffer) {
    this.numberInFiles = numberInFiles;
    this.byteSize = byteSize;
    this.element = element;
    this.boxed = boxed;
    this.buffer = buffer;
  }

  /** The bytes of one element, or -1 for strings. */
  public int byteSize() {
    return byteSize;
  }

  static DataType ofNumber(int number) {
    for (DataType type : values()) {
      if (type.numberInFiles == number) {
        return type;
      }
    }
    throw new IllegalArgumentException("Java has no type for tensors of type number " + number);
  }
}
