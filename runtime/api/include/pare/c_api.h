/* Pare's runtime for .tflite files. docs/runtime.md has an example.
 *
 * A function that fails returns NULL or a status other than PARE_OK, and pare_last_error() says
 * why. No exception leaves this API. Functions that only read give 0 or NULL for a NULL handle. */
#ifndef PARE_C_API_H
#define PARE_C_API_H

#include <stddef.h>
#include <stdint.h>

#define PARE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum PareStatus { PARE_OK = 0, PARE_ERROR = 1 } PareStatus;

/* The numbers are those of the .tflite format. */
typedef enum PareType {
  PARE_FLOAT32 = 0,
  PARE_FLOAT16 = 1,
  PARE_INT32 = 2,
  PARE_UINT8 = 3,
  PARE_INT64 = 4,
  PARE_STRING = 5,
  PARE_BOOL = 6,
  PARE_INT16 = 7,
  PARE_COMPLEX64 = 8,
  PARE_INT8 = 9,
  PARE_FLOAT64 = 10,
  PARE_COMPLEX128 = 11,
  PARE_UINT64 = 12,
  PARE_UINT32 = 15,
  PARE_UINT16 = 16,
  PARE_BFLOAT16 = 18
} PareType;

typedef struct PareShape {
  const int32_t* dims;
  size_t rank;
} PareShape;

/* real = scale * (stored - zero_point). `count` is 0 for a tensor that is not quantized, 1 for one
 * pair, and otherwise the size of `axis`. */
typedef struct PareQuantization {
  const float* scales;
  const int64_t* zero_points;
  size_t count;
  int32_t axis;
} PareQuantization;

/* Any bytes, with no zero at the end. */
typedef struct PareString {
  const char* bytes;
  size_t size;
} PareString;

/* An input or output: its key in a signature or else its name, and its number in its graph. */
typedef struct PareEnd {
  const char* name;
  size_t tensor;
} PareEnd;

/* A way into a model. Its ends are in the order in which an interpreter has them. */
typedef struct PareEntry {
  size_t graph;
  const PareEnd* inputs;
  size_t input_count;
  const PareEnd* outputs;
  size_t output_count;
} PareEntry;

typedef struct PareModel PareModel;
typedef struct PareOptions PareOptions;
typedef struct PareInterpreter PareInterpreter;
typedef struct PareTensor PareTensor;
typedef struct PareNode PareNode;

PARE_API const char* pare_version(void);
/* The message of this thread's latest failure. It lasts until the next. */
PARE_API const char* pare_last_error(void);

/* A model is validated and never changes, so interpreters on any threads may share it. They keep
 * it alive: the handle may be freed before them. */

/* Reads the whole file, which may then be changed or removed. */
PARE_API PareModel* pare_model_from_file(const char* path);
/* Copies the bytes. */
PARE_API PareModel* pare_model_from_memory(const void* data, size_t size);
PARE_API void pare_model_free(PareModel* model);
PARE_API size_t pare_model_signature_count(const PareModel* model);
/* It lasts as long as the model. */
PARE_API const char* pare_model_signature_key(const PareModel* model, size_t index);

/* What the file declares, which needs no interpreter. All of it lasts as long as the model. */

/* That of a signature, or of the main graph if `key` is NULL. */
PARE_API PareStatus pare_model_entry(const PareModel* model, const char* key, PareEntry* entry);
PARE_API size_t pare_model_graph_count(const PareModel* model);
PARE_API size_t pare_model_tensor_count(const PareModel* model, size_t graph);
/* Only a constant that is stored in full, in whole bytes, has data. It must not be written. */
PARE_API const PareTensor* pare_model_tensor(const PareModel* model, size_t graph, size_t index);

/* Options start as the backend "auto" with one thread. Interpreters copy them. */
PARE_API PareOptions* pare_options_create(void);
PARE_API void pare_options_free(PareOptions* options);
/* "auto", "reference", "xnnpack", "simd", "hexagon" or "opencl". The first interpreter on "hexagon"
 * adds the DSP's folder to the environment, so no other thread may read it meanwhile. */
PARE_API PareStatus pare_options_set_backend(PareOptions* options, const char* name);
PARE_API PareStatus pare_options_set_threads(PareOptions* options, int threads);
/* The shapes to start with, one per input. By default a dynamic size starts as the file gives it,
 * mostly 1, which may be too small for the model's windows. */
PARE_API PareStatus pare_options_set_input_shapes(PareOptions* options, const PareShape* shapes,
                                                  size_t count);
/* Lets a resize change sizes that the model declares fixed too, as stock LiteRT does. The model's
 * ops may still refuse the new shapes. */
PARE_API PareStatus pare_options_allow_any_sizes(PareOptions* options);

typedef PareStatus (*PareNodeFunction)(PareNode* node, void* user_data);
/* `infer` gives each output its shape, from the inputs' shapes; inputs may have no data then. It is
 * called when the interpreter is made or resized, and on each run if an input's shape depends on
 * the data. If it is NULL, outputs are shaped like the first input. `run` fills them. Both are
 * called on the thread that calls the interpreter. All nodes of the op, in all interpreters made
 * from these options, share `user_data`, which must outlive them. */
PARE_API PareStatus pare_options_add_custom_op(PareOptions* options, const char* name,
                                               PareNodeFunction infer, PareNodeFunction run,
                                               void* user_data);

/* An interpreter serves one thread at a time. `options` may be NULL. */
PARE_API PareInterpreter* pare_interpreter_create(const PareModel* model,
                                                  const PareOptions* options);
PARE_API void pare_interpreter_free(PareInterpreter* interpreter);
/* From now on the interpreter's functions work on this signature. Its inputs and outputs are named
 * by their keys, and are in the order of those. Each signature keeps its own tensors and shapes,
 * and all share the model's variables. Until this is called, the main graph runs, and a
 * `key` of NULL goes back to it. */
PARE_API PareStatus pare_interpreter_select_signature(PareInterpreter* interpreter,
                                                      const char* key);
PARE_API size_t pare_interpreter_input_count(const PareInterpreter* interpreter);
PARE_API size_t pare_interpreter_output_count(const PareInterpreter* interpreter);
/* These handles last as long as the interpreter. */
PARE_API PareTensor* pare_interpreter_input(PareInterpreter* interpreter, size_t index);
PARE_API PareTensor* pare_interpreter_output(PareInterpreter* interpreter, size_t index);
/* Takes one shape per input; only sizes that the model leaves dynamic may change. Tensors' values
 * are lost. If it fails, the shapes stay as they were. */
PARE_API PareStatus pare_interpreter_resize(PareInterpreter* interpreter, const PareShape* shapes,
                                            size_t count);
/* Inputs keep their values. Allocates nothing, unless a shape depends on the data. */
PARE_API PareStatus pare_interpreter_run(PareInterpreter* interpreter);
/* Puts all that lasts from run to run back as it was before the first: an LSTM's state, and the
 * model's variables. */
PARE_API PareStatus pare_interpreter_reset_state(PareInterpreter* interpreter);
/* Only the former, and only in the graph that is selected. That is what stock LiteRT resets. */
PARE_API PareStatus pare_interpreter_reset_state_tensors(PareInterpreter* interpreter);
/* Counts the main graph's nodes that run on a backend other than "auto", or all that run if
 * `backend` is NULL. The two differ by the nodes that fell back. */
PARE_API PareStatus pare_interpreter_count_nodes(PareInterpreter* interpreter, const char* backend,
                                                 size_t* count);

/* Shapes and data move when the interpreter is resized, and on each run for an output whose shape
 * depends on the data. Before a run, such an output may have sizes of -1, and has no data. */

/* Empty for a custom op's operands. */
PARE_API const char* pare_tensor_name(const PareTensor* tensor);
PARE_API PareType pare_tensor_type(const PareTensor* tensor);
PARE_API PareShape pare_tensor_shape(const PareTensor* tensor);
/* For the model's inputs and outputs: the shape with -1 for each size that may change. */
PARE_API PareShape pare_tensor_declared_shape(const PareTensor* tensor);
PARE_API PareQuantization pare_tensor_quantization(const PareTensor* tensor);
PARE_API size_t pare_tensor_bytes(const PareTensor* tensor);
/* In row-major order. Write only to the model's inputs and to a custom op's outputs. NULL for
 * strings. */
PARE_API void* pare_tensor_data(const PareTensor* tensor);
/* For an input of strings. Copies them. `count` must be the number of its elements. */
PARE_API PareStatus pare_tensor_set_strings(PareTensor* tensor, const PareString* strings,
                                            size_t count);
/* One element of an input or output of strings. It lasts until the tensor next gets values. */
PARE_API PareStatus pare_tensor_get_string(const PareTensor* tensor, size_t index,
                                           PareString* string);

/* For a custom op's functions. The handles last until the function returns. */
PARE_API size_t pare_node_input_count(const PareNode* node);
PARE_API size_t pare_node_output_count(const PareNode* node);
/* NULL for an optional operand that is absent. */
PARE_API PareTensor* pare_node_input(PareNode* node, size_t index);
PARE_API PareTensor* pare_node_output(PareNode* node, size_t index);
/* The node's custom options. `pare convert` writes TensorFlow's attributes as a flexbuffer map. */
PARE_API const void* pare_node_options(const PareNode* node, size_t* size);
/* Only in `infer`. */
PARE_API PareStatus pare_node_set_output_shape(PareNode* node, size_t index, PareShape shape);
/* Keeps the message for the caller of the interpreter, and returns PARE_ERROR. */
PARE_API PareStatus pare_node_fail(PareNode* node, const char* message);

#ifdef __cplusplus
}
#endif

#endif
