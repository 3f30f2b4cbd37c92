package pare;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** Pare's C API. It trusts its handles, and throws IllegalArgumentException for all that fails. */
final class Native {
  static {
    System.loadLibrary("pare_jni");
  }

  private Native() {}

  static byte[] encode(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static byte[][] encode(String[] texts) {
    byte[][] encoded = new byte[texts.length][];
    for (int i = 0; i < texts.length; ++i) {
      encoded[i] = encode(texts[i]);
    }
    return encoded;
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  /** The native side calls this. */
  private static void fail(byte[] message) {
    throw new IllegalArgumentException(decode(message));
  }

  static native long modelFromFile(byte[] path);
  static native long modelFromBuffer(ByteBuffer direct);
  static native void freeModel(long model);
  static native int signatureCount(long model);
  static native byte[] signatureKey(long model, int index);

  static native long createInterpreter(
      long model, byte[] backend, int threads, int[][] inputShapes);
  static native void freeInterpreter(long interpreter);
  /** A null key selects the main graph. */
  static native void select(long interpreter, byte[] key);
  static native int endCount(long interpreter, boolean areInputs);
  static native long end(long interpreter, boolean isInput, int index);
  static native void resize(long interpreter, int[][] shapes);
  static native void run(long interpreter);
  static native void resetStateTensors(long interpreter);

  static native byte[] name(long tensor);
  static native int type(long tensor);
  static native int[] shape(long tensor, boolean asDeclared);
  static native float scale(long tensor);
  static native int zeroPoint(long tensor);
  /** The runtime's own memory, or null if there is none. It must not reach the app. */
  static native ByteBuffer data(long tensor);
  static native void setStrings(long tensor, byte[][] strings);
  static native byte[] string(long tensor, int index);

  static native long createDelegate(byte[][] keys, byte[][] values);
  static native void destroyDelegate(long delegate);
}
