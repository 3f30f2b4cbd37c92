package org.tensorflow.lite;

/** Stands in for LiteRT's interface of this name while Pare is compiled. It is not in pare.jar. */
public interface Delegate extends java.io.Closeable {
  long getNativeHandle();
}
