package pare;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * Runs a .tflite file on Pare's runtime, with the methods of org.tensorflow.lite.Interpreter.
 *
 * <p>Values are nested arrays, buffers or boxed scalars. What does not fit the model throws
 * IllegalArgumentException, and any use after {@link #close} IllegalStateException. Threads that
 * share an interpreter take turns.
 */
public final class Interpreter implements AutoCloseable {
  public static final class Options {
    private String backend = "auto";
    private int threads = 1;
    private int[][] inputShapes = {};

    /** Those to start with, for a model whose open sizes are too small in its file. */
    public Options setInputShapes(int[]... shapes) {
      inputShapes = Arrays.stream(shapes).map(int[] ::clone).toArray(int[][] ::new);
      return this;
    }

    /** One of the backends of the C API, such as "hexagon". */
    public Options setBackend(String backend) {
      this.backend = Objects.requireNonNull(backend);
      return this;
    }

    /** As in stock, -1 gives the default, which is one. */
    public Options setNumThreads(int threads) {
      this.threads = threads == -1 ? 1 : threads;
      return this;
    }
  }

  /** The ends of the main graph or of a signature. */
  private static final class Entry {
    final Tensor[] inputs;
    final Tensor[] outputs;

    Entry(Tensor[] inputs, Tensor[] outputs) {
      this.inputs = inputs;
      this.outputs = outputs;
    }
  }

  private long handle;
  private final String[] signatureKeys;
  private final Map<String, Entry> entries = new HashMap<>();
  private String selectedKey;
  // Inputs are resized together, at the next allocation, since one alone may not fit the others.
  // They go by the tensors' handles.
  final Map<Long, int[]> pendingShapes = new HashMap<>();
  private Long lastNanoseconds;

  public Interpreter(File model) {
    this(model, null);
  }

  public Interpreter(File model, Options options) {
    this(Native.modelFromFile(Native.encode(model.getPath())), options);
  }

  public Interpreter(ByteBuffer model) {
    this(model, null);
  }

  /** The whole buffer is copied, wherever its position is. */
  public Interpreter(ByteBuffer model, Options options) {
    this(Native.modelFromBuffer(direct(model)), options);
  }

  private Interpreter(long model, Options options) {
    try {
      Options chosen = options == null ? new Options() : options;
      signatureKeys = new String[Native.signatureCount(model)];
      Arrays.setAll(signatureKeys, i -> Native.decode(Native.signatureKey(model, i)));
      handle = Native.createInterpreter(
          model, Native.encode(chosen.backend), chosen.threads, chosen.inputShapes);
    } finally {
      Native.freeModel(model);
    }
  }

  private static ByteBuffer direct(ByteBuffer buffer) {
    if (buffer.isDirect()) {
      return buffer;
    }
    ByteBuffer whole = buffer.duplicate();
    whole.clear();
    return ByteBuffer.allocateDirect(whole.capacity()).put(whole);
  }

  /** For a model with one input and one output. A null output is not copied. */
  public void run(Object input, Object output) {
    runForMultipleInputsOutputs(new Object[] {input}, Collections.singletonMap(0, output));
  }

  /** An input that is an array of another shape resizes its tensor. */
  public synchronized void runForMultipleInputsOutputs(
      Object[] inputs, Map<Integer, Object> outputs) {
    Entry main = select(null);
    Map<Tensor, Object> targets = new HashMap<>();
    given(outputs, "outputs")
        .forEach((index, target) -> targets.put(at(main.outputs, index), target));
    run(main, given(inputs, "inputs"), targets);
  }

  /** For a model with one signature. */
  public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs) {
    runSignature(inputs, outputs, null);
  }

  public synchronized void runSignature(
      Map<String, Object> inputs, Map<String, Object> outputs, String signatureKey) {
    Entry entry = selectSignature(signatureKey);
    Object[] values = new Object[entry.inputs.length];
    given(inputs, "inputs").forEach((name, value) -> values[indexOf(entry.inputs, name)] = value);
    Map<Tensor, Object> targets = new HashMap<>();
    given(outputs, "outputs")
        .forEach((name, target) -> targets.put(named(entry.outputs, name), target));
    run(entry, values, targets);
  }

  private void run(Entry entry, Object[] inputs, Map<Tensor, Object> targets) {
    if (inputs.length != entry.inputs.length) {
      throw new IllegalArgumentException(
          "The model takes " + entry.inputs.length + " input(s), but got " + inputs.length);
    }
    for (int i = 0; i < inputs.length; ++i) {
      int[] shape = entry.inputs[i].shapeToTake(inputs[i]);
      if (shape != null) {
        pendingShapes.put(entry.inputs[i].handle, shape);
      }
    }
    allocate(entry);
    for (int i = 0; i < inputs.length; ++i) {
      entry.inputs[i].read(inputs[i]);
    }
    long start = System.nanoTime();
    Native.run(handle);
    lastNanoseconds = System.nanoTime() - start;
    targets.forEach((tensor, target) -> {
      if (target != null) {
        tensor.write(target);
      }
    });
  }

  /** Outputs follow at the next run, or at {@link #allocateTensors}. */
  public void resizeInput(int index, int[] shape) {
    resizeInput(index, shape, false);
  }

  /** If it is strict, only sizes that the model leaves open may change. */
  public synchronized void resizeInput(int index, int[] shape, boolean strict) {
    Tensor input = getInputTensor(index);
    int[] declared = input.shapeSignature();
    boolean fits = given(shape, "shape").length == declared.length;
    for (int axis = 0; fits && axis < shape.length; ++axis) {
      fits = declared[axis] == -1 || declared[axis] == shape[axis];
    }
    if (strict && !fits) {
      throw new IllegalArgumentException(
          "The input takes shape " + Arrays.toString(declared) + ", where only -1 may change");
    }
    pendingShapes.put(input.handle, shape.clone());
  }

  /** If the shapes do not fit the model, they stay as they were. */
  public synchronized void allocateTensors() {
    allocate(select(null));
  }

  private void allocate(Entry entry) {
    int[][] shapes = new int[entry.inputs.length][];
    for (int i = 0; i < shapes.length; ++i) {
      shapes[i] = entry.inputs[i].shape();
      pendingShapes.remove(entry.inputs[i].handle);
    }
    Native.resize(handle, shapes);
  }

  public synchronized int getInputTensorCount() {
    return select(null).inputs.length;
  }

  public synchronized int getOutputTensorCount() {
    return select(null).outputs.length;
  }

  public synchronized int getInputIndex(String name) {
    return indexOf(select(null).inputs, name);
  }

  public synchronized int getOutputIndex(String name) {
    return indexOf(select(null).outputs, name);
  }

  public synchronized Tensor getInputTensor(int index) {
    return at(select(null).inputs, index);
  }

  public synchronized Tensor getOutputTensor(int index) {
    return at(select(null).outputs, index);
  }

  public synchronized String[] getSignatureKeys() {
    requireOpen();
    return signatureKeys.clone();
  }

  public synchronized String[] getSignatureInputs(String signatureKey) {
    return namesOf(selectSignature(signatureKey).inputs);
  }

  public synchronized String[] getSignatureOutputs(String signatureKey) {
    return namesOf(selectSignature(signatureKey).outputs);
  }

  public synchronized Tensor getInputTensorFromSignature(String name, String signatureKey) {
    return named(selectSignature(signatureKey).inputs, name);
  }

  public synchronized Tensor getOutputTensorFromSignature(String name, String signatureKey) {
    return named(selectSignature(signatureKey).outputs, name);
  }

  /** Zeroes the state of fused layers, such as an LSTM. As in stock, resource variables stay. */
  public synchronized void resetVariableTensors() {
    select(null);
    Native.resetStateTensors(handle);
  }

  /** It is null before the first run. */
  public synchronized Long getLastNativeInferenceDurationNanoseconds() {
    requireOpen();
    return lastNanoseconds;
  }

  /** Frees the native memory, which the garbage collector does not. It may be called again. */
  @Override
  public synchronized void close() {
    Native.freeInterpreter(handle);
    handle = 0;
  }

  void requireOpen() {
    if (handle == 0) {
      throw new IllegalStateException("The interpreter is closed");
    }
  }

  /** A null key is the only signature. */
  private Entry selectSignature(String key) {
    requireOpen();
    if (key == null && signatureKeys.length != 1) {
      throw new IllegalArgumentException("Name a signature from " + Arrays.toString(signatureKeys));
    }
    return select(key == null ? signatureKeys[0] : key);
  }

  /** A null key is the main graph. */
  private Entry select(String key) {
    requireOpen();
    if (!Objects.equals(key, selectedKey)) {
      Native.select(handle, key == null ? null : Native.encode(key));
      selectedKey = key;
    }
    return entries.computeIfAbsent(key, unused -> new Entry(ends(true), ends(false)));
  }

  private Tensor[] ends(boolean areInputs) {
    Tensor[] ends = new Tensor[Native.endCount(handle, areInputs)];
    Arrays.setAll(ends, i -> new Tensor(this, Native.end(handle, areInputs, i)));
    return ends;
  }

  private static <T> T given(T argument, String name) {
    if (argument == null) {
      throw new IllegalArgumentException("The argument '" + name + "' is null");
    }
    return argument;
  }

  private static Tensor at(Tensor[] ends, int index) {
    if (index < 0 || index >= ends.length) {
      throw new IllegalArgumentException("There is no tensor " + index + " among " + ends.length);
    }
    return ends[index];
  }

  private static Tensor named(Tensor[] ends, String name) {
    return ends[indexOf(ends, name)];
  }

  private static int indexOf(Tensor[] ends, String name) {
    int index = Arrays.asList(namesOf(ends)).indexOf(name);
    if (index < 0) {
      throw new IllegalArgumentException(
          "'" + name + "' is not among " + Arrays.toString(namesOf(ends)));
    }
    return index;
  }

  private static String[] namesOf(Tensor[] ends) {
    return Arrays.stream(ends).map(Tensor::name).toArray(String[] ::new);
  }
}
