package pare;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Arrays of any depth, such as float[1][224][224][3], as rows of bytes. */
final class NestedArrays {
  private NestedArrays() {}

  static Class<?> elementOf(Object array) {
    Class<?> type = array.getClass();
    while (type.isArray()) {
      type = type.getComponentType();
    }
    return type;
  }

  /** It goes by first items. Sizes past an empty axis are 0. */
  static int[] shapeOf(Object array) {
    int rank = 0;
    for (Class<?> type = array.getClass(); type.isArray(); type = type.getComponentType()) {
      ++rank;
    }
    int[] shape = new int[rank];
    for (int axis = 0; axis < rank && array != null; ++axis) {
      shape[axis] = Array.getLength(array);
      array = shape[axis] > 0 ? Array.get(array, 0) : null;
    }
    return shape;
  }

  /** The innermost arrays, in order. Fails unless the array has that shape throughout. */
  static List<Object> rowsOf(Object array, int[] shape) {
    List<Object> rows = new ArrayList<>();
    if (shapeOf(array).length != shape.length || !collect(array, shape, 0, rows)) {
      throw new IllegalArgumentException("The tensor has shape " + Arrays.toString(shape)
          + ", but the array starts as " + Arrays.toString(shapeOf(array)) + " or is ragged");
    }
    return rows;
  }

  private static boolean collect(Object array, int[] shape, int axis, List<Object> rows) {
    if (array == null || Array.getLength(array) != shape[axis]) {
      return false;
    }
    if (axis == shape.length - 1) {
      return rows.add(array);
    }
    for (Object item : (Object[]) array) {
      if (!collect(item, shape, axis + 1, rows)) {
        return false;
      }
    }
    return true;
  }

  /** Writes a row at the buffer's position, and moves that on. */
  static void put(Object row, ByteBuffer bytes) {
    if (row instanceof float[]) {
      for (float value : (float[]) row) bytes.putFloat(value);
    } else if (row instanceof int[]) {
      for (int value : (int[]) row) bytes.putInt(value);
    } else if (row instanceof long[]) {
      for (long value : (long[]) row) bytes.putLong(value);
    } else if (row instanceof short[]) {
      for (short value : (short[]) row) bytes.putShort(value);
    } else if (row instanceof boolean[]) {
      for (boolean value : (boolean[]) row) bytes.put((byte) (value ? 1 : 0));
    } else {
      bytes.put((byte[]) row);
    }
  }

  /** Fills a row from the buffer's position, and moves that on. */
  static void get(ByteBuffer bytes, Object row) {
    int length = Array.getLength(row);
    if (row instanceof float[]) {
      for (int i = 0; i < length; ++i) ((float[]) row)[i] = bytes.getFloat();
    } else if (row instanceof int[]) {
      for (int i = 0; i < length; ++i) ((int[]) row)[i] = bytes.getInt();
    } else if (row instanceof long[]) {
      for (int i = 0; i < length; ++i) ((long[]) row)[i] = bytes.getLong();
    } else if (row instanceof short[]) {
      for (int i = 0; i < length; ++i) ((short[]) row)[i] = bytes.getShort();
    } else if (row instanceof boolean[]) {
      for (int i = 0; i < length; ++i) ((boolean[]) row)[i] = bytes.get() != 0;
    } else {
      bytes.get((byte[]) row);
    }
  }
}
