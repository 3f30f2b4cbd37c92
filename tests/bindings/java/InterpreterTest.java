import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.After;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import pare.DataType;
import pare.Interpreter;
import pare.PareDelegate;
import pare.Tensor;

/** test_java.py writes the files. The values for the sparse one are TensorFlow's. */
public class InterpreterTest {
  private final Interpreter subtract = new Interpreter(new File("signatures.tflite"));
  private final float[][] result = new float[1][2];

  @After
  public void close() {
    subtract.close();
  }

  private static ByteBuffer bytesOf(String file) throws IOException {
    return ByteBuffer.wrap(Files.readAllBytes(Path.of(file))).order(ByteOrder.nativeOrder());
  }

  private static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  private static void assertRefused(String cause, ThrowingRunnable action) {
    String message = assertThrows(IllegalArgumentException.class, action).getMessage();
    assertTrue(message, message.contains(cause));
  }

  private void subtractOne(Object input, Object output) {
    subtract.runForMultipleInputsOutputs(
        new Object[] {input, new float[][] {{1, 1}}}, Map.of(0, output));
  }

  @Test
  public void givesTheValuesOfTensorFlow() throws IOException {
    FloatBuffer expected = bytesOf("sparse.out").asFloatBuffer();
    for (String backend : List.of("auto", "reference")) {
      Interpreter.Options options = new Interpreter.Options().setBackend(backend).setNumThreads(2);
      try (Interpreter interpreter = new Interpreter(bytesOf("sparse.tflite"), options)) {
        FloatBuffer got = FloatBuffer.allocate(expected.capacity());
        interpreter.run(bytesOf("sparse.in"), got);
        for (int i = 0; i < got.capacity(); ++i) {
          assertEquals(expected.get(i), got.get(i), 1e-4);
        }
        assertNotNull(interpreter.getLastNativeInferenceDurationNanoseconds());
      }
    }
  }

  @Test
  public void readsABufferWholeAndWritesAtThePosition() {
    ByteBuffer output = direct(12).putFloat(7);
    subtractOne(direct(8).putFloat(5).putFloat(3), output);
    assertEquals(12, output.position());
    assertEquals(
        List.of(7f, 4f, 2f), List.of(output.getFloat(0), output.getFloat(4), output.getFloat(8)));
    subtractOne(FloatBuffer.wrap(new float[] {0, 9, 8}, 1, 2).slice(), result);
    assertArrayEquals(new float[] {8, 7}, result[0], 0);
  }

  @Test
  public void refusesWrongBuffers() {
    assertRefused("buffer has 12", () -> subtractOne(direct(12), result));
    assertRefused("buffer has 4", () -> subtractOne(FloatBuffer.allocate(1), result));
    assertRefused("byte order", () -> subtractOne(ByteBuffer.allocate(8), result));
    assertRefused("cannot hold FLOAT32", () -> subtractOne(IntBuffer.allocate(2), result));
    assertRefused("room for 4", () -> subtractOne(direct(8), direct(8).putFloat(0)));
    assertRefused(
        "read-only", () -> subtractOne(direct(8), FloatBuffer.allocate(2).asReadOnlyBuffer()));
  }

  @Test
  public void refusesWrongArrays() {
    assertRefused("double[][]", () -> subtractOne(new double[1][2], result));
    assertRefused("String", () -> subtractOne("text", result));
    assertRefused("null", () -> subtractOne(null, result));
    assertRefused("ragged", () -> subtractOne(new float[][] {{1, 2}, {3}}, new float[2][2]));
    assertRefused("ragged", () -> subtractOne(new float[][] {{1, 2}, null}, new float[2][2]));
    assertRefused("[1, 3]", () -> subtractOne(new float[1][2], new float[1][3]));
    assertRefused("int[][]", () -> subtractOne(new float[1][2], new int[1][2]));
    assertRefused("2 input(s)", () -> subtract.run(new float[1][2], result));
    assertRefused("no tensor 1", () -> subtract.getOutputTensor(1));
  }

  @Test
  public void resizes() {
    float[][] three = new float[3][2];
    subtractOne(new float[][] {{1, 2}, {3, 4}, {5, 6}}, three);
    assertArrayEquals(new float[][] {{0, 1}, {2, 3}, {4, 5}}, three);
    assertRefused("only -1", () -> subtract.resizeInput(0, new int[] {2, 2}, true));
    subtract.resizeInput(0, new int[] {1, 5});
    assertRefused("SUB", subtract::allocateTensors);
    assertArrayEquals(new int[] {3, 2}, subtract.getOutputTensor(0).shape());
    subtract.resizeInput(0, new int[] {1, 5});
    subtract.resizeInput(1, new int[] {1, 5});
    assertEquals(20, subtract.getInputTensor(1).numBytes());
    subtract.allocateTensors();
    assertEquals(20, subtract.getOutputTensor(0).numBytes());
    assertArrayEquals(new int[] {1, 2}, subtract.getInputTensor(0).shapeSignature());
  }

  @Test
  public void startsWithGivenShapes() {
    Interpreter.Options options =
        new Interpreter.Options().setInputShapes(new int[] {3, 4}, new int[] {1, 4});
    try (Interpreter interpreter = new Interpreter(new File("signatures.tflite"), options)) {
      assertArrayEquals(new int[] {3, 4}, interpreter.getOutputTensor(0).shape());
    }
  }

  @Test
  public void runsSignaturesBesideTheMainGraph() {
    assertArrayEquals(new String[] {"subtract", "négatif"}, subtract.getSignatureKeys());
    assertArrayEquals(new String[] {"a", "b"}, subtract.getSignatureInputs("subtract"));
    float[] negated = new float[2];
    subtract.runSignature(Map.of("x", new float[] {1, 2}), Map.of("y", negated), "négatif");
    assertArrayEquals(new float[] {-1, -2}, negated, 0);
    Map<String, Object> inputs = Map.of("a", new float[][] {{1, 1}}, "b", new float[][] {{3, 4}});
    subtract.runSignature(inputs, Map.of("y", result), "subtract");
    assertArrayEquals(new float[] {2, 3}, result[0], 0);
    subtractOne(new float[][] {{9, 9}}, result);
    assertArrayEquals(new float[] {8, 8}, result[0], 0);
    assertEquals(1, subtract.getInputIndex("a"));
    assertEquals("difference", subtract.getOutputTensor(0).name());
    assertRefused("'other'", () -> subtract.runSignature(inputs, Map.of(), "other"));
    assertRefused("Name a signature", () -> subtract.runSignature(inputs, Map.of()));
    assertRefused("'x' is null", () -> subtract.runSignature(Map.of(), Map.of(), "négatif"));
  }

  @Test
  public void passesEveryType() {
    Object[] inputs = {new int[] {1, -2}, new long[] {1L << 40, 4}, new short[] {5, -6},
        new byte[] {7, -8}, new boolean[] {true, false}, new String[] {"a\0b", "\uD83D\uDE00"},
        2.5f};
    Object[] outputs = {new int[2], new long[2], new short[2], new byte[2], new boolean[2],
        new String[2], new float[1]};
    Map<Integer, Object> targets = new HashMap<>();
    IntStream.range(0, outputs.length).forEach(i -> targets.put(i, outputs[i]));
    try (Interpreter interpreter = new Interpreter(new File("types.tflite"))) {
      interpreter.runForMultipleInputsOutputs(inputs, targets);
      inputs[6] = new float[] {2.5f};
      assertArrayEquals(inputs, outputs);
      Tensor bytes = interpreter.getInputTensor(3);
      assertEquals(DataType.UINT8, bytes.dataType());
      assertEquals(0.5f, bytes.quantizationParams().getScale(), 0);
      assertEquals(3, bytes.quantizationParams().getZeroPoint());
    }
  }

  @Test
  public void nothingWorksOnceClosed() {
    subtractOne(new float[][] {{5, 3}}, result);
    Tensor tensor = subtract.getOutputTensor(0);
    ByteBuffer copy = tensor.asReadOnlyBuffer();
    subtract.close();
    subtract.close();
    List<ThrowingRunnable> uses = List.of(()
                                              -> subtractOne(result, result),
        subtract::allocateTensors, subtract::getSignatureKeys, subtract::resetVariableTensors,
        ()
            -> subtract.getInputTensor(0),
        () -> subtract.getSignatureInputs("subtract"), tensor::shape, tensor::asReadOnlyBuffer);
    uses.forEach(use -> assertThrows(IllegalStateException.class, use));
    assertEquals(4, copy.getFloat(), 0);
  }

  @Test
  public void threadsTakeTurns() {
    IntStream.range(1, 200).parallel().forEach(rows -> {
      float[][] output = new float[rows][2];
      subtractOne(new float[rows][2], output);
      assertEquals(-1, output[rows - 1][1], 0);
    });
  }

  @Test
  public void refusesWhatIsNoModel() {
    assertRefused("missing.tflite", () -> new Interpreter(new File("missing.tflite")));
    assertRefused("not a .tflite file", () -> new Interpreter(direct(64)));
    File model = new File("types.tflite");
    assertRefused(
        "simdd", () -> new Interpreter(model, new Interpreter.Options().setBackend("simdd")));
    assertRefused(
        "0 threads", () -> new Interpreter(model, new Interpreter.Options().setNumThreads(0)));
  }

  @Test
  public void theDelegateRefusesBadOptionsAndUseOnceClosed() {
    assertRefused("simdd", () -> new PareDelegate(Map.of("backend", "simdd")));
    PareDelegate delegate = new PareDelegate();
    assertTrue(delegate.getNativeHandle() != 0);
    delegate.close();
    delegate.close();
    assertThrows(IllegalStateException.class, delegate::getNativeHandle);
  }
}
