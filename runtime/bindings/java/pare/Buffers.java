package pare;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** Copies between a tensor's bytes and an app's buffer, which is a ByteBuffer or has its type. */
final class Buffers {
  private Buffers() {}

  /** All of `source` is read, wherever its position is, as in stock. */
  static void copyIn(Buffer source, DataType type, ByteBuffer tensor) {
    long bytes = (long) source.capacity() * widthOf(source, type);
    if (bytes != tensor.capacity()) {
      throw new IllegalArgumentException("The tensor has " + tensor.capacity()
          + " bytes, but the buffer has " + bytes + ". To change its shape, call resizeInput");
    }
    Buffer whole = duplicate(source);
    whole.clear();
    put(whole, viewLike(source, tensor));
  }

  /** It writes at the target's position, and moves that on, as in stock. */
  static void copyOut(ByteBuffer tensor, DataType type, Buffer target) {
    if (target.isReadOnly()) {
      throw new IllegalArgumentException("The buffer is read-only");
    }
    long room = (long) target.remaining() * widthOf(target, type);
    if (room < tensor.capacity()) {
      throw new IllegalArgumentException("The tensor has " + tensor.capacity()
          + " bytes, but the buffer has room for " + room + ". Rewind it, or make it larger");
    }
    put(viewLike(target, tensor), target);
  }

  private static int widthOf(Buffer buffer, DataType type) {
    if (type == DataType.STRING
        || !(buffer instanceof ByteBuffer || type.buffer.isInstance(buffer))) {
      throw new IllegalArgumentException(
          "A " + buffer.getClass().getSimpleName() + " cannot hold " + type + " values");
    }
    if (!(buffer instanceof ByteBuffer)) {
      return type.byteSize();
    }
    if (type.byteSize() > 1 && ((ByteBuffer) buffer).order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException(
          "The buffer has the wrong byte order. Call order(ByteOrder.nativeOrder()) before use");
    }
    return 1;
  }

  private static Buffer duplicate(Buffer buffer) {
    if (buffer instanceof FloatBuffer)
      return ((FloatBuffer) buffer).duplicate();
    if (buffer instanceof IntBuffer)
      return ((IntBuffer) buffer).duplicate();
    if (buffer instanceof LongBuffer)
      return ((LongBuffer) buffer).duplicate();
    if (buffer instanceof ShortBuffer)
      return ((ShortBuffer) buffer).duplicate();
    return ((ByteBuffer) buffer).duplicate();
  }

  private static Buffer viewLike(Buffer example, ByteBuffer bytes) {
    if (example instanceof FloatBuffer)
      return bytes.asFloatBuffer();
    if (example instanceof IntBuffer)
      return bytes.asIntBuffer();
    if (example instanceof LongBuffer)
      return bytes.asLongBuffer();
    if (example instanceof ShortBuffer)
      return bytes.asShortBuffer();
    return bytes;
  }

  private static void put(Buffer from, Buffer to) {
    if (from instanceof FloatBuffer) {
      ((FloatBuffer) to).put((FloatBuffer) from);
    } else if (from instanceof IntBuffer) {
      ((IntBuffer) to).put((IntBuffer) from);
    } else if (from instanceof LongBuffer) {
      ((LongBuffer) to).put((LongBuffer) from);
    } else if (from instanceof ShortBuffer) {
      ((ShortBuffer) to).put((ShortBuffer) from);
    } else {
      ((ByteBuffer) to).put((ByteBuffer) from);
    }
  }
}
