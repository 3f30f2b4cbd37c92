package pare;

import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import org.tensorflow.lite.Delegate;

/** Runs Pare's kernels inside stock's interpreter. Close it after the interpreters that use it. */
public final class PareDelegate implements Delegate {
  private long handle;

  public PareDelegate() {
    this(Collections.emptyMap());
  }

  /** The keys are "threads", "backend" and "report". A bad one throws IllegalArgumentException. */
  public PareDelegate(Map<String, String> options) {
    String[] keys = options.keySet().toArray(new String[0]);
    String[] values = Arrays.stream(keys).map(options::get).toArray(String[] ::new);
    handle = Native.createDelegate(Native.encode(keys), Native.encode(values));
  }

  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("The delegate is closed");
    }
    return handle;
  }

  @Override
  public synchronized void close() {
    Native.destroyDelegate(handle);
    handle = 0;
  }
}
