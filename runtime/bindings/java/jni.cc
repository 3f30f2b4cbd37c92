// The native methods of pare.Native. Handles are addresses, and text is UTF-8 in byte arrays.
#include <jni.h>
#include <pare/c_api.h>

#include <memory>
#include <new>
#include <string>
#include <vector>

#include "runtime/bindings/delegate/plugin.h"

namespace {

// Unwinds to the native method, once a Java exception is pending.
struct Thrown {};

template <typename T>
T* as(jlong handle) {
  return reinterpret_cast<T*>(handle);
}

void require_no_exception(JNIEnv* env) {
  if (env->ExceptionCheck()) throw Thrown();
}

jbyteArray to_java(JNIEnv* env, std::string_view text) {
  const auto size = static_cast<jsize>(text.size());
  jbyteArray bytes = env->NewByteArray(size);
  require_no_exception(env);
  env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text.data()));
  return bytes;
}

jintArray to_java(JNIEnv* env, PareShape shape) {
  const auto rank = static_cast<jsize>(shape.rank);
  jintArray sizes = env->NewIntArray(rank);
  require_no_exception(env);
  if (rank > 0) env->SetIntArrayRegion(sizes, 0, rank, shape.dims);
  return sizes;
}

std::string from_java(JNIEnv* env, jbyteArray bytes) {
  std::string text(env->GetArrayLength(bytes), '\0');
  env->GetByteArrayRegion(bytes, 0, static_cast<jsize>(text.size()),
                          reinterpret_cast<jbyte*>(text.data()));
  return text;
}

std::vector<int32_t> from_java(JNIEnv* env, jintArray sizes) {
  std::vector<int32_t> shape(env->GetArrayLength(sizes));
  if (!shape.empty())
    env->GetIntArrayRegion(sizes, 0, static_cast<jsize>(shape.size()), shape.data());
  return shape;
}

template <typename Item>
auto each_from_java(JNIEnv* env, jobjectArray items) {
  std::vector<decltype(from_java(env, Item()))> all;
  for (jsize i = 0; i < env->GetArrayLength(items); ++i) {
    jobject item = env->GetObjectArrayElement(items, i);
    all.push_back(from_java(env, static_cast<Item>(item)));
    env->DeleteLocalRef(item);
  }
  return all;
}

std::vector<PareShape> views_of(const std::vector<std::vector<int32_t>>& shapes) {
  std::vector<PareShape> views;
  for (const std::vector<int32_t>& shape : shapes) views.push_back({shape.data(), shape.size()});
  return views;
}

// Java decodes the message: ThrowNew would need a dialect of UTF-8 that names in files are not in.
[[noreturn]] void throw_in_java(JNIEnv* env, std::string_view message) {
  jbyteArray bytes = to_java(env, message);
  jclass native = env->FindClass("pare/Native");
  require_no_exception(env);
  jmethodID fail = env->GetStaticMethodID(native, "fail", "([B)V");
  require_no_exception(env);
  env->CallStaticVoidMethod(native, fail, bytes);
  throw Thrown();
}

void check(JNIEnv* env, PareStatus status) {
  if (status != PARE_OK) throw_in_java(env, pare_last_error());
}

jlong check(JNIEnv* env, const void* handle) {
  if (!handle) throw_in_java(env, pare_last_error());
  return reinterpret_cast<jlong>(handle);
}

template <typename Action>
auto guarded(JNIEnv* env, Action action) noexcept -> decltype(action()) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), "in Pare");
  } catch (const Thrown&) {
  }
  return decltype(action())();
}

thread_local std::string delegate_complaint;

}  // namespace

#define NATIVE(Result, name, ...)                                                           \
  extern "C" JNIEXPORT Result JNICALL Java_pare_Native_##name([[maybe_unused]] JNIEnv* env, \
                                                              jclass, __VA_ARGS__)

NATIVE(jlong, modelFromFile, jbyteArray path) {
  return guarded(env,
                 [&] { return check(env, pare_model_from_file(from_java(env, path).c_str())); });
}

NATIVE(jlong, modelFromBuffer, jobject buffer) {
  return guarded(env, [&] {
    return check(env, pare_model_from_memory(env->GetDirectBufferAddress(buffer),
                                             env->GetDirectBufferCapacity(buffer)));
  });
}

NATIVE(void, freeModel, jlong model) { pare_model_free(as<PareModel>(model)); }

NATIVE(jint, signatureCount, jlong model) {
  return static_cast<jint>(pare_model_signature_count(as<PareModel>(model)));
}

NATIVE(jbyteArray, signatureKey, jlong model, jint index) {
  return guarded(
      env, [&] { return to_java(env, pare_model_signature_key(as<PareModel>(model), index)); });
}

NATIVE(jlong, createInterpreter, jlong model, jbyteArray backend, jint threads,
       jobjectArray shapes) {
  return guarded(env, [&] {
    const std::unique_ptr<PareOptions, decltype(&pare_options_free)> options(pare_options_create(),
                                                                             pare_options_free);
    check(env, pare_options_set_backend(options.get(), from_java(env, backend).c_str()));
    check(env, pare_options_set_threads(options.get(), threads));
    check(env, pare_options_allow_any_sizes(options.get()));
    const auto all = each_from_java<jintArray>(env, shapes);
    check(env, pare_options_set_input_shapes(options.get(), views_of(all).data(), all.size()));
    return check(env, pare_interpreter_create(as<PareModel>(model), options.get()));
  });
}

NATIVE(void, freeInterpreter, jlong interpreter) {
  pare_interpreter_free(as<PareInterpreter>(interpreter));
}

NATIVE(void, select, jlong interpreter, jbyteArray key) {
  guarded(env, [&] {
    check(env, pare_interpreter_select_signature(as<PareInterpreter>(interpreter),
                                                 key ? from_java(env, key).c_str() : nullptr));
  });
}

NATIVE(jint, endCount, jlong handle, jboolean are_inputs) {
  const auto count = are_inputs ? pare_interpreter_input_count : pare_interpreter_output_count;
  return static_cast<jint>(count(as<PareInterpreter>(handle)));
}

NATIVE(jlong, end, jlong handle, jboolean is_input, jint index) {
  const auto end = is_input ? pare_interpreter_input : pare_interpreter_output;
  return guarded(env, [&] { return check(env, end(as<PareInterpreter>(handle), index)); });
}

NATIVE(void, resize, jlong interpreter, jobjectArray shapes) {
  guarded(env, [&] {
    const auto all = each_from_java<jintArray>(env, shapes);
    check(env, pare_interpreter_resize(as<PareInterpreter>(interpreter), views_of(all).data(),
                                       all.size()));
  });
}

NATIVE(void, run, jlong interpreter) {
  guarded(env, [&] { check(env, pare_interpreter_run(as<PareInterpreter>(interpreter))); });
}

NATIVE(void, resetStateTensors, jlong interpreter) {
  guarded(env, [&] {
    check(env, pare_interpreter_reset_state_tensors(as<PareInterpreter>(interpreter)));
  });
}

NATIVE(jbyteArray, name, jlong tensor) {
  return guarded(env, [&] { return to_java(env, pare_tensor_name(as<PareTensor>(tensor))); });
}

NATIVE(jint, type, jlong tensor) { return pare_tensor_type(as<PareTensor>(tensor)); }

NATIVE(jintArray, shape, jlong tensor, jboolean as_declared) {
  const auto shape = as_declared ? pare_tensor_declared_shape : pare_tensor_shape;
  return guarded(env, [&] { return to_java(env, shape(as<PareTensor>(tensor))); });
}

NATIVE(jfloat, scale, jlong tensor) {
  const PareQuantization grid = pare_tensor_quantization(as<PareTensor>(tensor));
  return grid.count == 1 ? grid.scales[0] : 0;
}

NATIVE(jint, zeroPoint, jlong tensor) {
  const PareQuantization grid = pare_tensor_quantization(as<PareTensor>(tensor));
  return grid.count == 1 ? static_cast<jint>(grid.zero_points[0]) : 0;
}

NATIVE(jobject, data, jlong handle) {
  const auto* tensor = as<PareTensor>(handle);
  const auto bytes = static_cast<jlong>(pare_tensor_bytes(tensor));
  return bytes > 0 ? env->NewDirectByteBuffer(pare_tensor_data(tensor), bytes) : nullptr;
}

NATIVE(void, setStrings, jlong tensor, jobjectArray strings) {
  guarded(env, [&] {
    const auto all = each_from_java<jbyteArray>(env, strings);
    std::vector<PareString> views;
    for (const std::string& text : all) views.push_back({text.data(), text.size()});
    check(env, pare_tensor_set_strings(as<PareTensor>(tensor), views.data(), views.size()));
  });
}

NATIVE(jbyteArray, string, jlong tensor, jint index) {
  return guarded(env, [&] {
    PareString text = {};
    check(env, pare_tensor_get_string(as<PareTensor>(tensor), index, &text));
    return to_java(env, std::string_view(text.bytes, text.size));
  });
}

NATIVE(jlong, createDelegate, jobjectArray keys, jobjectArray values) {
  return guarded(env, [&] {
    const auto pointers_to = [](const std::vector<std::string>& texts) {
      std::vector<const char*> pointers;
      for (const std::string& text : texts) pointers.push_back(text.c_str());
      return pointers;
    };
    const auto key_texts = each_from_java<jbyteArray>(env, keys);
    const auto value_texts = each_from_java<jbyteArray>(env, values);
    const auto* delegate = tflite_plugin_create_delegate(
        pointers_to(key_texts).data(), pointers_to(value_texts).data(), key_texts.size(),
        [](const char* message) { delegate_complaint = message; });
    if (!delegate) throw_in_java(env, delegate_complaint);
    return reinterpret_cast<jlong>(delegate);
  });
}

NATIVE(void, destroyDelegate, jlong delegate) {
  tflite_plugin_destroy_delegate(as<pare::stock::Delegate>(delegate));
}
