package pare;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongFunction;

/** An input or output. Once its interpreter is closed, its methods throw IllegalStateException. */
public final class Tensor {
  /** real = scale * (stored - zeroPoint). Both are 0 for a tensor that is not quantized. */
  public static final class QuantizationParams {
    private final float scale;
    private final int zeroPoint;

    QuantizationParams(float scale, int zeroPoint) {
      this.scale = scale;
      this.zeroPoint = zeroPoint;
    }

    public float getScale() {
      return scale;
    }

    public int getZeroPoint() {
      return zeroPoint;
    }
  }

  private final Interpreter owner;
  final long handle;
  private final String name;

  Tensor(Interpreter owner, long handle) {
    this.owner = owner;
    this.handle = handle;
    this.name = Native.decode(Native.name(handle));
  }

  /** For a tensor from a signature, its key there. */
  public String name() {
    return ask(tensor -> name);
  }

  public DataType dataType() {
    return DataType.ofNumber(ask(Native::type));
  }

  /** A size that depends on the data is -1 before the first run. */
  public int[] shape() {
    return ask(
        tensor -> owner.pendingShapes.getOrDefault(tensor, Native.shape(tensor, false)).clone());
  }

  /** The shape with -1 for each size that the model leaves open. */
  public int[] shapeSignature() {
    return ask(tensor -> Native.shape(tensor, true));
  }

  public int numDimensions() {
    return shape().length;
  }

  public int numElements() {
    return Arrays.stream(shape()).reduce(1, (count, size) -> count * Math.max(size, 0));
  }

  /** It is 0 for strings. */
  public int numBytes() {
    return numElements() * Math.max(dataType().byteSize(), 0);
  }

  public QuantizationParams quantizationParams() {
    return ask(tensor -> new QuantizationParams(Native.scale(tensor), Native.zeroPoint(tensor)));
  }

  /** A copy of the values, so it stays valid whatever the interpreter does next. */
  public ByteBuffer asReadOnlyBuffer() {
    ByteBuffer copy = ask(tensor -> ByteBuffer.allocate(bytes().capacity()).put(bytes()));
    copy.rewind();
    return copy.asReadOnlyBuffer().order(ByteOrder.nativeOrder());
  }

  private <T> T ask(LongFunction<T> question) {
    synchronized (owner) {
      owner.requireOpen();
      return question.apply(handle);
    }
  }

  private ByteBuffer bytes() {
    ByteBuffer bytes = Native.data(handle);
    return (bytes == null ? ByteBuffer.allocate(0) : bytes).order(ByteOrder.nativeOrder());
  }

  // The interpreter calls the rest, with its lock held.

  /** The shape that an input must have to take `values`, or null if they bring none. */
  int[] shapeToTake(Object values) {
    if (values == null) {
      throw new IllegalArgumentException("Input '" + name + "' is null");
    }
    if (values.getClass().isArray() && numDimensions() > 0) {
      requireElementsOf(values);
      return NestedArrays.shapeOf(values);
    }
    return null;
  }

  void read(Object source) {
    DataType type = dataType();
    if (source instanceof Buffer) {
      Buffers.copyIn((Buffer) source, type, bytes());
      return;
    }
    List<Object> rows = new ArrayList<>();
    if (type.boxed.isInstance(source) && numElements() == 1) {
      rows.add(Array.newInstance(type.element, 1));
      Array.set(rows.get(0), 0, source);
    } else {
      rows = rowsOf(source);
    }
    if (type == DataType.STRING) {
      String[] texts =
          rows.stream().flatMap(row -> Arrays.stream((String[]) row)).toArray(String[] ::new);
      if (Arrays.asList(texts).contains(null)) {
        throw new IllegalArgumentException("A string of '" + name + "' is null");
      }
      Native.setStrings(handle, Native.encode(texts));
      return;
    }
    ByteBuffer bytes = bytes();
    rows.forEach(row -> NestedArrays.put(row, bytes));
  }

  void write(Object target) {
    if (target instanceof Buffer) {
      Buffers.copyOut(bytes(), dataType(), (Buffer) target);
      return;
    }
    ByteBuffer bytes = bytes();
    int place = 0;
    for (Object row : rowsOf(target)) {
      if (row instanceof String[]) {
        String[] texts = (String[]) row;
        for (int i = 0; i < texts.length; ++i) {
          texts[i] = Native.decode(Native.string(handle, place++));
        }
      } else {
        NestedArrays.get(bytes, row);
      }
    }
  }

  /** An array of one element stands for a scalar. */
  private List<Object> rowsOf(Object array) {
    requireElementsOf(array);
    return NestedArrays.rowsOf(array, numDimensions() == 0 ? new int[] {1} : shape());
  }

  private void requireElementsOf(Object array) {
    if (!array.getClass().isArray() || NestedArrays.elementOf(array) != dataType().element) {
      throw new IllegalArgumentException("Tensor '" + name + "' is " + dataType() + " "
          + Arrays.toString(shape()) + ", which a " + array.getClass().getSimpleName()
          + " cannot hold");
    }
  }
}
